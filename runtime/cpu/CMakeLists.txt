npuvae_library(cpu
  SOURCES constants.cpp conv_choice.cpp convolution.cpp cpu_backend.cpp direct_convolution.cpp
          memory.cpp norm_factors.cpp packing.cpp planner.cpp row_steps.cpp tuning.cpp
          kernels/row_kernels.cpp kernels/taps.cpp kernels/winograd.cpp
  PUBLIC npuvae_meta npuvae_simd)
