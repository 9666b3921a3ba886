npuvae_test(array
  SOURCES op_cases_test.cpp
  LIBRARIES npuvae_compiler npuvae_sim npuvae_test_support)
