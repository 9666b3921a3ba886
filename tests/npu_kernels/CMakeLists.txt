npuvae_test(kernels
  SOURCES moments_test.cpp nonlinearities_test.cpp stand_in_test.cpp
  LIBRARIES npuvae_kernels)
