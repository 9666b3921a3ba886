# The sources that a core runs, built here against the host stand-in.
set(core_sources
  core_program.cpp elementwise.cpp moments.cpp movement.cpp pixel_norm.cpp product.cpp softmax.cpp)

npuvae_library(kernels
  SOURCES ${core_sources} device/core_main.cpp host/host_core.cpp host/kernel_cycles.cpp
          host/matrix_unit.cpp host/wide_matrix_unit.cpp host/work_cycles.cpp
  PUBLIC npuvae_device npuvae_ops
  PRIVATE hwy::hwy)
target_include_directories(npuvae_kernels PUBLIC host)
# A core's memory holds different types in turn, and its integers wrap.
target_compile_options(npuvae_kernels PRIVATE -fno-strict-aliasing -fwrapv)
