npuvae_library(xrt
  SOURCES checks.cpp loaded_plugin.cpp machine.cpp xrt_backend.cpp
  PUBLIC npuvae_device
  PRIVATE npuvae_host_image npuvae_installation ${CMAKE_DL_LIBS})

add_subdirectory(plugin)
