# libnpuvae.so, which users know as npuvae::npuvae.
add_library(libnpuvae SHARED c_api.cpp vae_api.cpp)
add_library(npuvae::npuvae ALIAS libnpuvae)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The ABI only grows, so the soname does not follow the release number.
set_target_properties(libnpuvae PROPERTIES
  OUTPUT_NAME npuvae EXPORT_NAME npuvae SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
target_sources(libnpuvae INTERFACE FILE_SET HEADERS BASE_DIRS ../include
  FILES ../include/npuvae/npuvae.h ../include/npuvae/npuvae.hpp)
target_link_libraries(libnpuvae PRIVATE npuvae_vae)
target_link_options(libnpuvae PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
# A sanitizer's runtime is in the program.
if(NOT NPUVAE_SANITIZE)
  target_link_options(libnpuvae PRIVATE LINKER:--no-undefined)
endif()
target_compile_definitions(libnpuvae PRIVATE NPUVAE_VERSION="${PROJECT_VERSION}")
