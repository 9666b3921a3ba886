include(GoogleTest)

# Every GoogleTest program.
add_custom_target(unit_tests)

# npuvae_test(NAME SOURCES ... LIBRARIES ...) builds one GoogleTest program, bin/NAME_test.
function(npuvae_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  target_compile_definitions(${name}_test PRIVATE NPUVAE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Test bodies are large and cheap to run; optimising them would only slow the build.
  target_compile_options(${name}_test PRIVATE -O0)
  add_dependencies(unit_tests ${name}_test)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 600)
endfunction()

add_subdirectory(support)
add_subdirectory(ops)
add_subdirectory(meta)
add_subdirectory(npu_kernels)
add_subdirectory(cpu)
add_subdirectory(sim)
add_subdirectory(cycle_model)
add_subdirectory(xrt)
add_subdirectory(runtime)
if(NPUVAE_BUILD_COMPILER)
  add_subdirectory(frontend)
  add_subdirectory(checkpoints)
  add_subdirectory(array)
  add_subdirectory(fuzz)
  add_subdirectory(tools)
  add_subdirectory(onnxruntime_provider)
endif()
