npuvae_compiler_library(tile
  SOURCES choose_tilings.cpp describe.cpp fold_upsampling.cpp fuse.cpp step_kernels.cpp
          sweep_sets.cpp tile.cpp
  TABLEGEN tile.td dialect-decls dialect-defs enum-decls enum-defs typedef-decls typedef-defs
                   attrdef-decls attrdef-defs op-interface-decls op-interface-defs op-decls op-defs
           passes.td pass-decls
  PASS_GROUP Tile
  PUBLIC npuvae_dd npuvae_schedule)
# The rest of the compiler is lightly optimised, but these loops must vectorise.
set_source_files_properties(fold_upsampling.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
