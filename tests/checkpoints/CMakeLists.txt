npuvae_test(checkpoint SOURCES checkpoint_test.cpp LIBRARIES npuvae_checkpoint npuvae_compiler)

# test_vae.py runs this.
add_executable(round_trip round_trip.cpp)
target_link_libraries(round_trip PRIVATE npuvae::npuvae)
target_compile_options(round_trip PRIVATE -O0)
