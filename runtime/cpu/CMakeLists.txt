npuvae_library(cpu
  SOURCES amx_convolution.cpp amx_weights.cpp constants.cpp conv_choice.cpp convolution.cpp
          cpu_backend.cpp direct_convolution.cpp gather_pixels.cpp in_place.cpp linear_attention.cpp
          memory.cpp norm_factors.cpp packing.cpp planner.cpp row_steps.cpp state.cpp tuning.cpp
          kernels/bf16_product.cpp kernels/row_kernels.cpp kernels/taps.cpp
  PUBLIC npuvae_host_image npuvae_meta npuvae_simd)
