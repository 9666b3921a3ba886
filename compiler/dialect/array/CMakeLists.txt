npuvae_compiler_library(array
  SOURCES argument_binder.cpp array.cpp choose_kernel_sets.cpp
          emit.cpp job_encoder.cpp layer_map_builder.cpp place_buffers.cpp
          script_assembler.cpp script_steps.cpp set_up_scheduler.cpp verify_limits.cpp walker.cpp
  TABLEGEN array.td dialect-decls dialect-defs enum-decls enum-defs typedef-decls typedef-defs
                    attrdef-decls attrdef-defs op-interface-decls op-interface-defs
                    op-decls op-defs
           passes.td pass-decls
  PASS_GROUP Array
  PUBLIC npuvae_device)
# Verifying and emitting interpret every loop of a program, which is a quarter of a compile.
if(NOT NPUVAE_SANITIZE)
  target_compile_options(npuvae_array PRIVATE $<$<CONFIG:Release>:-O2>)
  set_target_properties(npuvae_array PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
