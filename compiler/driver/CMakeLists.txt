npuvae_compiler_library(device_compiler SOURCES compile_device.cpp tune.cpp tuned_tilings.cpp
  TABLEGEN passes.td pass-decls
  PASS_GROUP Tuning
  PRIVATE npuvae_dd_to_tile npuvae_meta npuvae_tile_to_array)
npuvae_compiler_library(compiler SOURCES compile.cpp exact_layers.cpp front_end.cpp interface.cpp
  PRIVATE npuvae_device_compiler npuvae_import npuvae_nn_to_dd)
