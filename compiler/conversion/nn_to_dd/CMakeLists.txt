npuvae_compiler_library(nn_to_dd
  SOURCES lower_to_dd.cpp
  TABLEGEN passes.td pass-decls
  PASS_GROUP NnToDd
  PUBLIC npuvae_dd npuvae_transforms)
