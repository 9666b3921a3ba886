npuvae_library(sim
  SOURCES array_state.cpp cycle_model.cpp deadlock.cpp dma_channel.cpp dram_port.cpp firmware.cpp
          registers.cpp sim_backend.cpp simulator.cpp tile_state.cpp timed_array.cpp
  PUBLIC npuvae_device npuvae_kernels
  PRIVATE npuvae_host_image)
