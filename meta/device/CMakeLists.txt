npuvae_library(device
  SOURCES descriptor.cpp overlay.cpp transaction.cpp xdna2.cpp
  PUBLIC npuvae_ops)
