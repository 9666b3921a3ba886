add_executable(evaluate_onnx evaluate_onnx.cpp)
target_link_libraries(evaluate_onnx PRIVATE npuvae_compiler)

# One suite, configured by tests/lit.cfg.py, runs every .mlir file under tests/.
find_program(NPUVAE_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_test(NAME lit
  COMMAND ${NPUVAE_LIT} --verbose --param build=${PROJECT_BINARY_DIR}
          --param llvm_tools=${LLVM_TOOLS_BINARY_DIR} ${PROJECT_SOURCE_DIR}/tests)

npuvae_test(array_workers
  SOURCES array_workers_test.cpp
  LIBRARIES npuvae_nn npuvae_reference)

npuvae_test(sources
  SOURCES sources_test.cpp
  LIBRARIES npuvae_compiler npuvae_import npuvae_test_support)
