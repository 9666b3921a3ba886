add_subdirectory(npuvae-opt)
