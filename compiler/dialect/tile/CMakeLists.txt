npuvae_compiler_library(tile
  SOURCES choose_tilings.cpp describe.cpp fold_upsampling.cpp fuse.cpp step_kernels.cpp
          sweep_sets.cpp tile.cpp
  TABLEGEN tile.td dialect-decls dialect-defs enum-decls enum-defs typedef-decls typedef-defs
                   attrdef-decls attrdef-defs op-interface-decls op-interface-defs op-decls op-defs
           passes.td pass-decls
  PASS_GROUP Tile
  PUBLIC npuvae_dd npuvae_schedule)
