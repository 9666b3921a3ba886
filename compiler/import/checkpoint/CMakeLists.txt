npuvae_compiler_library(checkpoint
  SOURCES autoencoder_kl.cpp checkpoint.cpp checkpoint_files.cpp latent_scalings.cpp
          layer_builder.cpp tiny_autoencoder.cpp vae_config.cpp vae_tensors.cpp
  PUBLIC npuvae_meta
  PRIVATE npuvae_import)
