add_subdirectory(cpu)
add_subdirectory(sim)

npuvae_library(runtime SOURCES decoder.cpp PUBLIC npuvae_meta PRIVATE npuvae_cpu npuvae_sim)
