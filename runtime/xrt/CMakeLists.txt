npuvae_library(xrt
  SOURCES checks.cpp loaded_plugin.cpp machine.cpp xrt_backend.cpp
  PUBLIC npuvae_device npuvae_host_image
  PRIVATE npuvae_installation ${CMAKE_DL_LIBS})

add_subdirectory(plugin)
