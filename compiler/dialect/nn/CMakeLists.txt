npuvae_compiler_library(nn
  SOURCES nn.cpp evaluate.cpp gradient.cpp
  TABLEGEN nn.td dialect-decls dialect-defs op-decls op-defs
  PRIVATE npuvae_reference)
