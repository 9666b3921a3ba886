npuvae_compiler_library(transforms
  SOURCES channels_last.cpp check_lowerable.cpp fold_pads.cpp fuse.cpp lower_to_dd.cpp passes.cpp
          placement.cpp recognize_normalize.cpp view.cpp
  TABLEGEN passes.td pass-decls
  PASS_GROUP Nn
  PUBLIC npuvae_dd npuvae_nn)
