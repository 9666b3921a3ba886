npuvae_library(ops
  SOURCES bfp16.cpp conv_geometry.cpp op_rules.cpp thread_pool.cpp
  PUBLIC fmt::fmt Threads::Threads)

npuvae_library(reference
  SOURCES interpreter.cpp reference.cpp
  PUBLIC npuvae_ops
  PRIVATE Eigen3::Eigen)

npuvae_library(synthetic SOURCES op_list_builder.cpp PUBLIC npuvae_ops)
