#pragma once

#include "compiler/dialect/nn/nn.h"
#include "compiler/import/onnx/onnx_model.h"
#include "support/error.h"

#include <cmath>
#include <set>

namespace npuvae::importer {

/// An ONNX tensor during import: known already, or an activation that depends on the input.
using Tensor = std::variant<Floats, Integers, mlir::Value>;

Shape shapeOf(const Tensor &tensor);
int64_t rankOf(const Tensor &tensor);
bool isActivation(const Tensor &tensor);
/// Converts integers, and gives any other tensor as it is.
Tensor toFloats(const Tensor &tensor);

/// Resolves an axis that may count from the end. Throws if there is no such axis.
int64_t resolveAxis(int64_t axis, int64_t rank);
std::set<int64_t> resolveAxes(const Shape &axes, int64_t rank);

Shape broadcastShapes(const Shape &left, const Shape &right);

constexpr std::string_view kOnlyOnConstants =
    "this op is supported on constants and shapes, but not on activations";

/// Applies `function` to the array of a tensor that is known, and throws for an activation.
template <typename Function>
Tensor withKnown(const Tensor &tensor, Function function) {
  if (const auto *floats = std::get_if<Floats>(&tensor))
    return function(*floats);
  if (const auto *integers = std::get_if<Integers>(&tensor))
    return function(*integers);
  throw Error("{}", kOnlyOnConstants);
}

/// The same for two known tensors, which must have one element type.
template <typename Function>
Tensor withKnown(const Tensor &left, const Tensor &right, Function function) {
  return withKnown(left, [&]<typename T>(const compiler::Array<T> &first) {
    return withKnown(right, [&]<typename U>(const compiler::Array<U> &second) -> Tensor {
      if constexpr (std::is_same_v<T, U>)
        return function(first, second);
      else
        throw Error("one input holds integers and another floating-point numbers");
    });
  });
}

/// Combines two known tensors element by element, with broadcasting.
template <typename Function>
Tensor foldElementwise(const Tensor &left, const Tensor &right, Function function) {
  return withKnown(left, right, [&](const auto &first, const auto &second) {
    const Shape shape = broadcastShapes(first.shape(), second.shape());
    if (!first.isFilled() || !second.isFilled())
      checkHoldable(shape);
    return zipElements(shape, first, second, function);
  });
}

/// Builds the nn ops for one node. What moves or adds known tensors is folded instead.
/// Operands that do not fit together throw an Error.
class TensorBuilder {
public:
  TensorBuilder(mlir::OpBuilder &builder, mlir::Location location)
      : builder_(builder), location_(location) {}

  Tensor reshape(const Tensor &tensor, const Shape &shape);
  Tensor transpose(const Tensor &tensor, llvm::ArrayRef<int64_t> permutation);
  Tensor swapAxes(const Tensor &tensor, int64_t first, int64_t second);
  Tensor slice(const Tensor &tensor, int64_t axis, int64_t start, int64_t count);
  /// The indices must lie in the axis, and none counts from its end.
  Tensor gather(const Tensor &tensor, int64_t axis, llvm::ArrayRef<int64_t> indices);
  /// The tensor so many times over, along an axis.
  Tensor tile(const Tensor &tensor, int64_t axis, int64_t times);
  /// Gathers from an axis, which becomes `extent` long. `source` gives each index.
  Tensor resample(const Tensor &tensor, int64_t axis, int64_t extent,
                  llvm::function_ref<int64_t(int64_t)> source);
  Tensor concat(llvm::ArrayRef<Tensor> parts, int64_t axis);
  /// Makes each square of pixels of [batch, channels, height, width] one pixel. Its channels are
  /// [channel][row][column] if they are channel-major, and else [row][column][channel].
  Tensor unshufflePixels(const Tensor &image, int64_t side, bool isChannelMajor);
  Tensor conv(const Tensor &image, const Floats &weights, const Floats &bias,
              const ops::ConvGeometry &geometry);
  /// A new input of the model, which the host fills with standard normal noise.
  Tensor noise(const std::string &name, const Shape &shape, std::optional<uint32_t> seed);
  Tensor add(const Tensor &left, const Tensor &right);
  Tensor mul(const Tensor &left, const Tensor &right);
  Tensor scale(const Tensor &tensor, float factor);
  Tensor matMul(const Tensor &left, const Tensor &right);
  /// Makes the bounds finite and ordered without changing their meaning.
  Tensor clip(const Tensor &input, float min, float max);
  Tensor hardSigmoid(const Tensor &input, float alpha, float beta);
  Tensor pointwise(const Tensor &input, const ops::Pointwise &function);

  /// An op whose result has the shape of its input.
  template <typename Op, typename... Attributes>
  Tensor unary(const Tensor &input, Attributes... attributes) {
    return create<Op>(shapeOf(input), value(input), llvm::APFloat(attributes)...);
  }

  /// Any op. Its verifier decides whether the operands fit.
  template <typename Op, typename... Arguments>
  Tensor create(const Shape &shape, const Arguments &...arguments) {
    return verified(Op::create(builder_, location_, activationType(shape), arguments...));
  }

  /// The tensor as an operand. A constant must be finite.
  mlir::Value value(const Tensor &tensor);
  mlir::Value uncheckedValue(const Tensor &tensor);

private:
  mlir::Type activationType(const Shape &shape);
  static mlir::Value verified(mlir::Operation *op);

  mlir::OpBuilder &builder_;
  mlir::Location location_;
};

} // namespace npuvae::importer
