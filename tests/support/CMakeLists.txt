npuvae_library(test_support
  SOURCES backend_check.cpp error_bounds.cpp op_cases.cpp
  PUBLIC npuvae_reference npuvae_synthetic GTest::gtest)
target_compile_options(npuvae_test_support PRIVATE -O1)
