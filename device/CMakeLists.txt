npuvae_library(device
  SOURCES descriptor.cpp host_access.cpp host_layout.cpp kernel_sets.cpp overlay.cpp
          overlay_text.cpp preamble.cpp register_map.cpp script_place.cpp script_writer.cpp
          transaction.cpp xdna2.cpp
  PUBLIC npuvae_support)
