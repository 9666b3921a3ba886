#include "compiler/import/checkpoint/layer_builder.h"

#include "compiler/support/conv_attributes.h"
#include "support/error_context.h"
#include "support/limits.h"

namespace npuvae::importer {

TensorBuilder LayerBuilder::node(const std::string &name, std::string_view type) {
  opOfNode_.emplace(name, type);
  if (std::ssize(opOfNode_) > limits::kNodes)
    throw Error("it has more than {} layers, which is the limit", limits::kNodes);
  return {builder_, mlir::NameLoc::get(builder_.getStringAttr(name))};
}

Floats LayerBuilder::take(const std::string &name, const Shape &shape) {
  usedTensors_.insert(name);
  return tensors_.view(name, shape);
}

Tensor LayerBuilder::conv(const std::string &name, const Tensor &image, const ConvForm &form) {
  TensorBuilder build = node(name, "Conv2d");
  const int64_t outputs = tensors_.shapeOf(name + ".weight", 4)[0];
  Floats weights =
      take(name + ".weight", {outputs, channelsOfImage(image) / form.groups, form.side, form.side});
  Floats bias = form.hasBias ? take(name + ".bias", {outputs}) : Floats::filled({outputs}, 0);
  if (form.keepsFirstHalf) {
    if (outputs % 2 != 0)
      throw Error("'{}' gives {} channels, which are no means and variances", name, outputs);
    weights = weights.sliced(0, 0, outputs / 2);
    bias = bias.sliced(0, 0, outputs / 2);
  }
  const int64_t after = form.side / 2, before = form.padsOnlyAtEnd ? 0 : after;
  ops::Conv params;
  params.strides = {form.stride, form.stride};
  params.groups = form.groups;
  params.pads = {before, before, after, after};
  const mlir::Value weightsValue = build.uncheckedValue(weights);
  return conv(name, image, weightsValue, build.uncheckedValue(bias), params);
}

Tensor LayerBuilder::conv(const std::string &name, const Tensor &image, mlir::Value weights,
                          mlir::Value bias, const ops::Conv &params) {
  TensorBuilder build = node(name, "Conv2d");
  const auto geometry = ops::ConvGeometry::of(
      params, compiler::permuted(nn::shapeOf(weights), compiler::kToChannelsLast));
  const auto attributes = compiler::convAttributes(geometry.params(), builder_);
  const llvm::SmallVector<mlir::Value> operands = {build.value(image), weights, bias};
  return within("'" + name + "'", [&] {
    return build.create<nn::ConvOp>(geometry.resultShape(shapeOf(image)),
                                    mlir::ValueRange(operands), llvm::ArrayRef(attributes));
  });
}

Tensor LayerBuilder::groupNorm(const std::string &name, const Tensor &image, int64_t groups,
                               float epsilon) {
  TensorBuilder build = node(name, "GroupNorm");
  const Tensor planes = build.transpose(image, compiler::kToChannelsFirst);
  const Shape shape = shapeOf(planes);
  const int64_t channels = shape[1];
  if (groups <= 0 || channels % groups != 0)
    throw Error("the {} channels of '{}' do not divide into {} groups; give the folder whose "
                "config.json has the right norm_num_groups",
                channels, name, groups);
  const auto inRows = [&](const Tensor &tensor, int64_t rows) {
    return build.reshape(tensor, {shape[0], rows, elementCount(shape) / shape[0] / rows});
  };
  const auto column = [&](const char *member) {
    return take(name + member, {channels}).reshaped({channels, 1});
  };
  const Tensor normal = build.unary<nn::NormalizeOp>(inRows(planes, groups), epsilon);
  const Tensor scaled = build.mul(inRows(normal, channels), column(".weight"));
  return build.transpose(build.reshape(build.add(scaled, column(".bias")), shape),
                         compiler::kToChannelsLast);
}

Tensor LayerBuilder::linear(const std::string &name, const Tensor &tokens) {
  TensorBuilder build = node(name, "Linear");
  const std::string stored = name + ".weight";
  const int64_t channels = channelsOfImage(tokens);
  Shape shape = {channels, channels};
  if (tensors_.has(stored) && tensors_.all().at(stored).shape.size() == 4)
    shape.resize(4, 1);
  const Floats weights = take(stored, shape).reshaped({channels, channels});
  const Tensor product = build.matMul(tokens, build.swapAxes(weights, 0, 1));
  return build.add(product, take(name + ".bias", {channels}));
}

Tensor LayerBuilder::attend(const std::string &name, const Tensor &queries, const Tensor &keys,
                            const Tensor &values) {
  TensorBuilder scoring = node(name + ".scores", "MatMul");
  const Tensor scores = scoring.scale(scoring.matMul(queries, scoring.swapAxes(keys, -2, -1)),
                                      1 / std::sqrt(static_cast<float>(channelsOfImage(queries))));
  const Tensor shares = node(name + ".softmax", "Softmax").unary<nn::SoftmaxOp>(scores);
  return node(name + ".mix", "MatMul").matMul(shares, values);
}

Tensor LayerBuilder::upsample(const std::string &name, const Tensor &image) {
  TensorBuilder build = node(name, "Upsample");
  const Shape from = shapeOf(image);
  return build.create<nn::UpsampleOp>({from[0], 2 * from[1], 2 * from[2], from[3]},
                                      build.value(image));
}

Tensor LayerBuilder::pointwise(const std::string &name, const Tensor &input,
                               ops::PointwiseKind kind) {
  const ops::Pointwise function{kind};
  return node(name, function.row().name).pointwise(input, function);
}

Tensor LayerBuilder::affine(const std::string &name, const Tensor &input, float scale,
                            float shift) {
  TensorBuilder build = node(name, "Affine");
  const Tensor scaled = build.scale(input, scale);
  return shift == 0 ? scaled : build.add(scaled, Floats::filled({}, shift));
}

Tensor LayerBuilder::add(const std::string &name, const Tensor &left, const Tensor &right) {
  if (shapeOf(left) != shapeOf(right))
    throw Error("'{}' would add {} channels to {}", name, channelsOfImage(left),
                channelsOfImage(right));
  return node(name, "Add").add(left, right);
}

Tensor LayerBuilder::reshape(const std::string &name, const Tensor &input, const Shape &shape) {
  return node(name, "Reshape").reshape(input, shape);
}

Tensor LayerBuilder::transpose(const std::string &name, const Tensor &input,
                               llvm::ArrayRef<int64_t> permutation) {
  return node(name, "Transpose").transpose(input, permutation);
}

} // namespace npuvae::importer
