# Plain arithmetic on shapes and hardware limits, with no IR, so that a search can afford it.
npuvae_library(schedule
  SOURCES cost.cpp grid.cpp memtile_plan.cpp pattern.cpp script_cycles.cpp search.cpp
          sweep_plan.cpp sweep_routing.cpp sources/pixelwise.cpp sources/product.cpp
  PUBLIC npuvae_device
  PRIVATE npuvae_kernels)
