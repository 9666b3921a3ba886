npuvae_compiler_library(tile_to_array
  SOURCES convert_tile_to_array.cpp index_builder.cpp job_op.cpp norm_jobs.cpp packing.cpp
          phase.cpp regrid_job.cpp step_script.cpp storage.cpp sweep_job.cpp sweep_script.cpp
  TABLEGEN passes.td pass-decls
  PASS_GROUP Lowering
  PUBLIC npuvae_array npuvae_tile)
