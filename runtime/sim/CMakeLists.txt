npuvae_library(sim
  SOURCES array_state.cpp cycle_model.cpp deadlock.cpp dma_channel.cpp dram_port.cpp features.cpp
          firmware.cpp passages.cpp register_shadow.cpp registers.cpp script_course.cpp
          sim_backend.cpp simulator.cpp stretch.cpp tile_state.cpp timed_array.cpp timed_channel.cpp
          timed_core.cpp
  PUBLIC npuvae_device npuvae_host_image npuvae_kernels)
