npuvae_library(ops
  SOURCES bfp16.cpp conv_geometry.cpp index_runs.cpp op_rules.cpp
  PUBLIC npuvae_support)

npuvae_library(simd
  SOURCES simd/matmul.cpp simd/sigmoid.cpp simd/winograd.cpp
  PUBLIC npuvae_support hwy::hwy)
# The kernels keep vectors in arrays, which scalable vectors do not allow; Arm runs them on NEON.
target_compile_definitions(npuvae_simd PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

npuvae_library(reference
  SOURCES fast_products.cpp interpreter.cpp linear_attention.cpp reference.cpp
  PUBLIC npuvae_ops npuvae_simd
  PRIVATE Eigen3::Eigen)

npuvae_library(synthetic SOURCES op_list_builder.cpp PUBLIC npuvae_ops)
