# A project of its own that uses an installed npuvae from C++ and from C.
cmake_minimum_required(VERSION 3.25)
project(npuvae_samples LANGUAGES C CXX)

find_package(npuvae 0.1 REQUIRED)

add_executable(decode_cpp decode.cpp)
target_compile_features(decode_cpp PRIVATE cxx_std_20)
target_link_libraries(decode_cpp PRIVATE npuvae::npuvae)

add_executable(decode_c decode.c)
target_link_libraries(decode_c PRIVATE npuvae::npuvae)
