npuvae_library(host_image SOURCES host_image.cpp PUBLIC npuvae_device npuvae_ops)

add_subdirectory(cpu)
add_subdirectory(library)
add_subdirectory(sim)
add_subdirectory(xrt)

npuvae_library(runtime
  SOURCES decoder.cpp
  PUBLIC npuvae_meta
  PRIVATE npuvae_cpu npuvae_sim npuvae_xrt)
