// QDQ models. Weights are dequantised. An activation that is quantised and dequantised again keeps
// only its range, since the op list has number formats of its own.
#include "compiler/import/onnx/node.h"

#include "compiler/support/rearrange.h"

#include <fmt/ranges.h>

#include <cmath>

namespace npuvae::importer {
namespace {

/// Narrow integers, int32 for a bias, or whatever has been computed.
Tensor levelsInput(Node &node, size_t index) {
  if (const Quantized *stored = node.quantizedInput(index))
    return stored->values;
  return toFloats(node.input(index));
}

/// The scale and the zero point, which broadcast to the tensor that they are for.
class Quantization {
public:
  explicit Quantization(Node &node)
      : axis_(node.integer("axis", 1)), blockSize_(node.integer("block_size", 0)) {
    const Shape shape = shapeOf(levelsInput(node, 0));
    scale = spread(node.floatsInput(1), shape);
    if (!node.hasInput(2))
      return;
    const Tensor given = levelsInput(node, 2);
    if (isActivation(given))
      throw Error("the zero point must be a constant");
    zeroPoint = spread(std::get<Floats>(given), shape);
  }

  Floats scale = Floats::filled({}, 1);
  Floats zeroPoint = Floats::filled({}, 0);

private:
  Floats spread(const Floats &values, const Shape &shape) const {
    if (values.size() == 1)
      return values.reshaped({});
    const int64_t axis = resolveAxis(axis_, std::ssize(shape));
    if (blockSize_ <= 0 && values.shape() == Shape{shape[axis]}) {
      Shape column(shape.size() - axis, 1);
      column.front() = shape[axis];
      return values.reshaped(column);
    }
    Shape blocks = shape;
    blocks[axis] = blockSize_ > 0 ? (shape[axis] - 1) / blockSize_ + 1 : -1;
    if (values.shape() != blocks)
      throw Error("parameters of shape {} do not fit axis {} of shape {}", values.shape(), axis,
                  shape);
    checkHoldable(shape);
    std::vector<int64_t> indices(shape[axis]);
    for (int64_t index = 0; index < shape[axis]; ++index)
      indices[index] = index / blockSize_;
    return gathered(values, axis, indices);
  }

  int64_t axis_;
  int64_t blockSize_;
};

int64_t quantizedTypeOf(Node &node) {
  const int64_t given = node.integer("output_dtype", 0);
  if (const Quantized *zeroPoint = node.quantizedInput(2))
    return zeroPoint->dataType;
  if (node.hasInput(2)) {
    node.input(2);
    throw Error("the zero point must be a stored tensor of up to 16 bits");
  }
  return given != 0 ? given : kUint8DataType;
}

void importQuantize(Node &node) {
  node.dismissAttributes({"saturate", "precision"}); // They concern narrow floats.
  const int64_t type = quantizedTypeOf(node);
  const auto range = quantizedRange(type);
  if (!range)
    refuseElementType(type);
  const Quantization quantization(node);
  const Tensor input = node.input(0);
  if (!isActivation(input)) {
    const Tensor steps = foldElementwise(
        input, quantization.scale, [](auto x, auto scale) { return std::nearbyint(x / scale); });
    return node.setOutput(
        mapElements(std::get<Floats>(node.add(steps, quantization.zeroPoint)),
                    [&](float x) { return std::clamp(x, range->first, range->second); }));
  }
  if (quantization.scale.size() != 1 || quantization.zeroPoint.size() != 1 ||
      !(quantization.scale.front() > 0))
    throw Error("an activation must be quantised with one positive scale and one zero point");
  const Tensor steps = node.mul(input, Floats::filled({}, 1 / quantization.scale.front()));
  const Tensor rounded = node.unary<nn::RoundOp>(node.add(steps, quantization.zeroPoint));
  const Tensor levels = node.clip(rounded, range->first, range->second);
  node.setOutput(type == kUint8DataType ? node.unary<nn::ToUint8Op>(levels) : levels);
}

/// What importQuantize has made `levels` of, in their range and not rounded, and then dequantised.
std::optional<Tensor> findUnrounded(Node &node, mlir::Value levels, float scale, float zeroPoint) {
  llvm::SmallVector<mlir::Operation *> moves;
  while (llvm::isa_and_present<nn::ReshapeOp, nn::TransposeOp, nn::UpsampleOp, nn::ToUint8Op>(
      levels.getDefiningOp())) {
    moves.push_back(levels.getDefiningOp());
    levels = moves.back()->getOperand(0);
  }
  auto clip = levels.getDefiningOp<nn::PointwiseOp>();
  auto round = clip && clip.is(ops::PointwiseKind::Clip)
                   ? clip.getInput().getDefiningOp<nn::RoundOp>()
                   : nullptr;
  auto sum = round ? round.getInput().getDefiningOp<nn::AddOp>() : nullptr;
  auto product = sum ? sum.getLhs().getDefiningOp<nn::MulOp>() : nullptr;
  if (!product || nn::numberIn(sum.getRhs()) != zeroPoint ||
      nn::numberIn(product.getRhs()) != 1 / scale)
    return std::nullopt;
  const auto [least, greatest] = clip.function().arguments;
  Tensor result = node.clip(mlir::Value(product.getLhs()), (least - zeroPoint) * scale,
                            (greatest - zeroPoint) * scale);
  for (mlir::Operation *move : llvm::reverse(moves)) {
    const Shape shape = nn::shapeOf(move->getResult(0));
    if (auto transpose = llvm::dyn_cast<nn::TransposeOp>(move))
      result = node.transpose(result, transpose.getPermutation());
    else if (llvm::isa<nn::UpsampleOp>(move))
      result = node.create<nn::UpsampleOp>(shape, node.value(result));
    else
      result = node.reshape(result, shape);
  }
  return result;
}

void importDequantize(Node &node) {
  node.dismissAttributes({"output_dtype"}); // Every floating-point type is fp32 here.
  const Quantization quantization(node);
  const Tensor levels = levelsInput(node, 0);
  if (isActivation(levels) && quantization.scale.size() == 1 && quantization.zeroPoint.size() == 1)
    if (const std::optional<Tensor> unrounded = findUnrounded(
            node, node.value(levels), quantization.scale.front(), quantization.zeroPoint.front()))
      return node.setOutput(*unrounded);
  node.setOutput(
      node.mul(node.add(levels, node.scale(quantization.zeroPoint, -1)), quantization.scale));
}

} // namespace

void addQuantizationImporters(NodeImporters &importers) {
  importers["DequantizeLinear"] = importers["com.microsoft.DequantizeLinear"] = importDequantize;
  importers["QuantizeLinear"] = importers["com.microsoft.QuantizeLinear"] = importQuantize;
}

} // namespace npuvae::importer
