npuvae_compiler_library(import
  SOURCES arithmetic_ops.cpp attention_ops.cpp conv_case_model.cpp conv_ops.cpp external_data.cpp
          image_ops.cpp import.cpp node.cpp normalization_ops.cpp onnx_model.cpp input_shapes.cpp
          einsum_ops.cpp local_functions.cpp node_order.cpp quantization_ops.cpp resize_ops.cpp
          sampling_ops.cpp
          shape_ops.cpp sources.cpp tensor_builder.cpp transposed_conv.cpp
          index_ops.cpp video_conv.cpp
  PUBLIC npuvae_meta npuvae_nn
  PRIVATE onnx_proto)
