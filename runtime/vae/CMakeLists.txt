npuvae_library(vae
  SOURCES cache_folder.cpp cached_model.cpp clip_stream.cpp vae.cpp
  PUBLIC npuvae_runtime
  PRIVATE npuvae_renewal)
target_compile_options(npuvae_vae PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
