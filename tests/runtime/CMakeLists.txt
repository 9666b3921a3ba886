npuvae_test(runtime SOURCES decoder_test.cpp LIBRARIES npuvae_runtime npuvae_test_support)
npuvae_test(api SOURCES api_test.cpp LIBRARIES npuvae::npuvae npuvae_meta npuvae_test_support)
add_test(NAME Abi.ExportsTheCApiAndLinksNoCompiler
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_library.sh $<TARGET_FILE:libnpuvae>
          ${PROJECT_SOURCE_DIR}/runtime/include/npuvae/npuvae.h)
if(NPUVAE_BUILD_COMPILER)
  npuvae_test(conformance
    SOURCES allocation_meter.cpp conformance_test.cpp
    LIBRARIES npuvae::npuvae npuvae_compiler npuvae_meta npuvae_pretend_npu npuvae_test_support)
  npuvae_test(state
    SOURCES state_test.cpp
    LIBRARIES npuvae_compiler npuvae_cpu npuvae_pretend_npu npuvae_runtime npuvae_sim
              npuvae_test_support)
endif()

# scripts/check-sanitizers builds this.
add_executable(decode_in_threads EXCLUDE_FROM_ALL decode_in_threads.cpp)
target_link_libraries(decode_in_threads PRIVATE npuvae::npuvae)

# tests/packaging builds the samples for real. This only tells clang-tidy how they are compiled.
add_executable(decode_cpp EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/samples/find_package/decode.cpp)
target_link_libraries(decode_cpp PRIVATE npuvae::npuvae)
