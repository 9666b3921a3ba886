npuvae_library(sim
  SOURCES array_state.cpp deadlock.cpp dma_channel.cpp firmware.cpp registers.cpp sim_backend.cpp
          simulator.cpp tile_state.cpp
  PUBLIC npuvae_device npuvae_kernels
  PRIVATE npuvae_host_image)
