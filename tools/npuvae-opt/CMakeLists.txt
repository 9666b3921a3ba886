add_executable(npuvae-opt main.cpp)
target_link_libraries(npuvae-opt PRIVATE npuvae_compiler npuvae_device_compiler)
target_compile_options(npuvae-opt PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
