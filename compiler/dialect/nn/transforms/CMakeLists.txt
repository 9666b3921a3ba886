npuvae_compiler_library(transforms
  SOURCES center_keys.cpp channels_last.cpp check_lowerable.cpp fold_pads.cpp fuse.cpp passes.cpp
          placement.cpp quantize.cpp recognize_gates.cpp recognize_normalize.cpp input_storage.cpp
          axis_place.cpp codebook_inputs.cpp compose_gathers.cpp lower_moves.cpp pixel_shuffle.cpp
          selection.cpp uint8_outputs.cpp
          frame_convolution.cpp frame_flow.cpp frame_split.cpp frames.cpp shared_constant.cpp
          split_frames.cpp pooling.cpp recognize_linear_attention.cpp split_channels.cpp
  TABLEGEN passes.td pass-decls
  PASS_GROUP Nn
  PUBLIC npuvae_nn)
