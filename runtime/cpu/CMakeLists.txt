npuvae_library(cpu
  SOURCES constants.cpp conv_choice.cpp convolution.cpp cpu_backend.cpp direct_convolution.cpp
          memory.cpp norm_factors.cpp packing.cpp planner.cpp row_steps.cpp tuning.cpp
          kernels/matmul.cpp kernels/row_kernels.cpp kernels/taps.cpp kernels/winograd.cpp
  PUBLIC npuvae_meta hwy::hwy)
# The kernels keep vectors in arrays, which scalable vectors do not allow; Arm runs them on NEON.
target_compile_definitions(npuvae_cpu PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
