npuvae_library(host_image
  SOURCES array_backend.cpp host_image.cpp image_backend.cpp stored_image.cpp
  PUBLIC npuvae_device npuvae_ops)
npuvae_library(installation SOURCES installation.cpp PRIVATE ${CMAKE_DL_LIBS})
npuvae_library(renewal SOURCES renewal.cpp PUBLIC npuvae_meta PRIVATE npuvae_installation)

add_subdirectory(cpu)
add_subdirectory(library)
add_subdirectory(sim)
add_subdirectory(vae)
add_subdirectory(xrt)

npuvae_library(runtime
  SOURCES decoder.cpp port_values.cpp
  PUBLIC npuvae_host_image npuvae_meta
  PRIVATE npuvae_cpu npuvae_renewal npuvae_sim npuvae_xrt)
