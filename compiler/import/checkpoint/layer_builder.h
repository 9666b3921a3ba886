#pragma once

#include "compiler/import/checkpoint/vae_tensors.h"
#include "compiler/import/onnx/tensor_builder.h"

namespace npuvae::importer {

/// What the tensors of a convolution do not say.
struct ConvForm {
  int64_t side = 3;
  int64_t stride = 1;
  /// Otherwise there is half a kernel of zeros on every side.
  bool padsOnlyAtEnd = false;
  bool hasBias = true;
  int64_t groups = 1;
  /// Leaves out the second half of the output channels.
  bool keepsFirstHalf = false;
};

/// Spells PyTorch's modules with nn primitives. Images have their channels last. Each layer is a
/// node of the given name, which is also the stem of its tensors' names.
class LayerBuilder {
public:
  LayerBuilder(mlir::OpBuilder &builder, const VaeTensors &tensors)
      : builder_(builder), tensors_(tensors) {}

  Tensor conv(const std::string &name, const Tensor &image, const ConvForm &form = {});
  /// With constants that are made already, so that layers can share them.
  Tensor conv(const std::string &name, const Tensor &image, mlir::Value weights, mlir::Value bias,
              const ops::Conv &params);
  Tensor groupNorm(const std::string &name, const Tensor &image, int64_t groups, float epsilon);
  /// Projects [batch, tokens, channels]. The weights may be those of a 1x1 convolution.
  Tensor linear(const std::string &name, const Tensor &tokens);
  /// One head.
  Tensor attend(const std::string &name, const Tensor &queries, const Tensor &keys,
                const Tensor &values);
  /// Doubles the height and the width.
  Tensor upsample(const std::string &name, const Tensor &image);
  Tensor pointwise(const std::string &name, const Tensor &input, ops::PointwiseKind kind);
  Tensor affine(const std::string &name, const Tensor &input, float scale, float shift);
  /// The shapes must be the same.
  Tensor add(const std::string &name, const Tensor &left, const Tensor &right);
  Tensor reshape(const std::string &name, const Tensor &input, const Shape &shape);
  Tensor transpose(const std::string &name, const Tensor &input,
                   llvm::ArrayRef<int64_t> permutation);

  /// For a layer that has no method here.
  TensorBuilder node(const std::string &name, std::string_view type);
  /// Reads a tensor, which then counts as used.
  Floats take(const std::string &name, const Shape &shape);

  const VaeTensors &tensors() const { return tensors_; }
  const std::set<std::string> &usedTensors() const { return usedTensors_; }
  const std::map<std::string, std::string> &opOfNode() const { return opOfNode_; }

private:
  mlir::OpBuilder &builder_;
  const VaeTensors &tensors_;
  std::set<std::string> usedTensors_;
  std::map<std::string, std::string> opOfNode_;
};

inline int64_t channelsOfImage(const Tensor &image) {
  return shapeOf(image).back();
}

} // namespace npuvae::importer
