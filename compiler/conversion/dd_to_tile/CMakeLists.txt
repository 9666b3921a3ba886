npuvae_compiler_library(dd_to_tile
  SOURCES convert_dd.cpp exponential.cpp linear_attention.cpp tiny_epsilon.cpp unfolding.cpp
  TABLEGEN passes.td pass-decls
  PASS_GROUP DdToTile
  PUBLIC npuvae_tile)
