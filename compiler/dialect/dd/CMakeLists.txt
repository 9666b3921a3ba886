npuvae_compiler_library(dd
  SOURCES dd.cpp op_list_conversion.cpp
  TABLEGEN dd.td dialect-decls dialect-defs typedef-decls typedef-defs op-decls op-defs)
