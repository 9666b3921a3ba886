npuvae_compiler_library(nn
  SOURCES nn.cpp array_workers.cpp evaluate.cpp gradient.cpp
  TABLEGEN nn.td dialect-decls dialect-defs op-decls op-defs
  PRIVATE npuvae_reference)
# The rest of the compiler is lightly optimised, but these loops must vectorise.
set_source_files_properties(array_workers.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
