npuvae_library(device
  SOURCES descriptor.cpp host_layout.cpp overlay.cpp transaction.cpp xdna2.cpp
  PUBLIC npuvae_ops)
