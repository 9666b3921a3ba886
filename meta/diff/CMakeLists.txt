npuvae_library(diff
  SOURCES dataflow_graph.cpp diff.cpp diff_report.cpp edge_matching.cpp op_matching.cpp
          interface_diff.cpp surroundings.cpp weight_changes.cpp
  PUBLIC npuvae_meta
  PRIVATE npuvae_reference)
target_compile_options(npuvae_diff PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
