npuvae_compiler_library(checkpoint
  SOURCES autoencoder_kl.cpp checkpoint.cpp checkpoint_files.cpp dc_autoencoder.cpp latent_scalings.cpp
          layer_builder.cpp tiny_autoencoder.cpp vae_config.cpp vae_tensors.cpp
          architecture.cpp checkpoint_shapes.cpp clip_builder.cpp clip_kernel.cpp
          ltx_autoencoder.cpp timestep_embedding.cpp wan_autoencoder.cpp
  PUBLIC npuvae_meta
  PRIVATE npuvae_import)
