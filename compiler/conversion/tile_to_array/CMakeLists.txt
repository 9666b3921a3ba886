npuvae_compiler_library(tile_to_array
  SOURCES convert_tile_to_array.cpp index_builder.cpp job_op.cpp norm_jobs.cpp packing.cpp
          phase.cpp regrid_job.cpp rotation.cpp source_lowering.cpp storage.cpp strips.cpp
          sweep_job.cpp tile_script.cpp
          copy_job.cpp gather_job.cpp
          sources/attend.cpp sources/convolve.cpp sources/load.cpp sources/multiply.cpp
          sources/normalize.cpp sources/product.cpp sources/softmax.cpp
          sources/spread.cpp sources/unfold.cpp
          sources/upsample.cpp
  TABLEGEN passes.td pass-decls
  PASS_GROUP Lowering
  PUBLIC npuvae_array npuvae_tile)
