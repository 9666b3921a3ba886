#include "compiler/dialect/nn/transforms/selection.h"

#include "compiler/dialect/nn/transforms/passes.h"
#include "support/limits.h"

namespace npuvae::nn {

bool canSelect(int64_t inputs, int64_t outputs) {
  return inputs <= limits::kConstantElements / outputs;
}

mlir::Operation *createSelection(mlir::OpBuilder &builder, mlir::Location location,
                                 mlir::Value input, llvm::ArrayRef<int64_t> sources,
                                 std::array<int64_t, 4> pads) {
  Shape shape = shapeOf(input);
  const int64_t outputs = std::ssize(sources), inputs = std::exchange(shape.back(), outputs);
  std::vector<float> ones(outputs * inputs);
  for (const auto [output, source] : llvm::enumerate(sources))
    if (source >= 0)
      ones[output * inputs + source] = 1;
  const bool isImage = shape.size() == 4;
  const mlir::Value weights = createConstant(
      builder, location,
      {isImage ? Shape{outputs, inputs, 1, 1} : Shape{outputs, inputs}, std::move(ones)});
  const mlir::Value bias = createConstant(builder, location, Floats::filled({outputs}, 0));
  mlir::Operation *product = nullptr;
  if (isImage)
    product = createConv(builder, location, input, weights, bias,
                         ops::ConvGeometry::of({.pads = pads}, {outputs, 1, 1, inputs}));
  else
    product = LinearOp::create(builder, location, tensorType(builder.getContext(), shape), input,
                               weights, bias);
  product->setAttr(kOnlyMoves, builder.getUnitAttr());
  return product;
}

} // namespace npuvae::nn
