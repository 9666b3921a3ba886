npuvae_test(kernels
  SOURCES kernel_cycles_test.cpp moments_test.cpp softmax_test.cpp nonlinearities_test.cpp stand_in_test.cpp
  LIBRARIES npuvae_kernels)
