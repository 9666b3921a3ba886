npuvae_library(ops
  SOURCES bfp16.cpp conv_geometry.cpp op_rules.cpp
  PUBLIC npuvae_support)

npuvae_library(reference
  SOURCES interpreter.cpp reference.cpp
  PUBLIC npuvae_ops
  PRIVATE Eigen3::Eigen)

npuvae_library(synthetic SOURCES op_list_builder.cpp PUBLIC npuvae_ops)
