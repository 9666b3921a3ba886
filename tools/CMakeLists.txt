add_subdirectory(npuvae-opt)
add_subdirectory(npuvae)
