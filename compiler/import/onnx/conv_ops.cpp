// Convolutions, plain and transposed, of images and of signals with one axis.
#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/transposed_conv.h"

#include <fmt/ranges.h>

namespace npuvae::importer {
namespace {

using compiler::kToChannelsFirst;
using compiler::kToChannelsLast;

/// A signal [batch, channels, length] becomes an image of one row.
Tensor toImage(Node &node, const Tensor &tensor) {
  const Shape shape = shapeOf(tensor);
  if (shape.size() == 4)
    return node.transpose(tensor, kToChannelsLast);
  return node.reshape(node.swapAxes(tensor, 1, 2), {shape[0], 1, shape[2], shape[1]});
}

Tensor fromImage(Node &node, const Tensor &image, int64_t rank) {
  const Shape shape = shapeOf(image);
  if (rank == 4)
    return node.transpose(image, kToChannelsFirst);
  return node.swapAxes(node.reshape(image, {shape[0], shape[2], shape[3]}), 1, 2);
}

/// What Conv, its variants and ConvTranspose share, as if there were always two axes.
class ConvReader {
public:
  ConvReader(Node &node, bool channelsLast)
      : node_(node), autoPad_(node.text("auto_pad", "NOTSET")), rank_(rankOf(node.input(1))) {
    if (!isSame() && autoPad_ != "NOTSET" && autoPad_ != "VALID")
      throw Error("auto_pad '{}' is not supported", autoPad_);
    if (rank_ != 4 && (rank_ != 3 || channelsLast))
      throw Error("only one or two axes can be convolved, but the weights have shape {}",
                  shapeOf(node.input(1)));
    const Floats stored = node.floatsInput(1);
    const Shape &shape = stored.shape();
    weights = channelsLast ? stored.transposed(kToChannelsFirst)
              : rank_ == 3 ? stored.reshaped({shape[0], shape[1], 1, shape[2]})
                           : stored;
    if (weights.size() == 0)
      throw Error("the weights have shape {}, with no elements", shape);

    const std::array kernel = {weights.shape()[2], weights.shape()[3]};
    if (findPair("kernel_shape", 1).value_or(kernel) != kernel)
      throw Error("kernel_shape disagrees with the weights, whose kernel is {}", kernel);
    params.strides = findPair("strides", 1).value_or(params.strides);
    params.dilations = findPair("dilations", 1).value_or(params.dilations);
    params.groups = node.integer("group", 1);
    params.pads = readPads();
  }

  int64_t rank() const { return rank_; }
  bool isSame() const { return autoPad_ == "SAME_UPPER" || autoPad_ == "SAME_LOWER"; }

  /// An attribute with a number for each axis. A signal's height gets `forHeight`.
  std::optional<std::array<int64_t, 2>> findPair(const std::string &name, int64_t forHeight) {
    const std::optional<Shape> values = findList(name, rank_ - 2);
    if (!values)
      return std::nullopt;
    return {{rank_ == 4 ? values->front() : forHeight, values->back()}};
  }

  /// Shares padding between the two ends of an axis, as ONNX does where it is not given.
  void spreadPadding(ops::ConvAxis &axis, int64_t total) const {
    axis.padBefore = autoPad_ == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.padAfter = total - axis.padBefore;
  }

  Tensor input() {
    Tensor tensor = node_.input(0);
    if (rankOf(tensor) != rank_)
      throw Error("the weights have {} axes, but the input has shape {}", rank_, shapeOf(tensor));
    return tensor;
  }

  Floats bias(int64_t outputs) {
    Floats values = node_.hasInput(2) ? node_.floatsInput(2) : Floats::filled({outputs}, 0);
    if (values.shape() != Shape{outputs})
      throw Error("the weights give {} channels, but the bias has shape {}", outputs,
                  values.shape());
    return values;
  }

  /// The first two axes as the file has them, then height and width.
  Floats weights = Floats::filled({}, 0);
  ops::Conv params;

private:
  std::optional<Shape> findList(const std::string &name, int64_t count) {
    std::optional<Shape> values = node_.findAttribute<Shape>(name);
    if (values && std::ssize(*values) != count)
      throw Error("{} must hold {} number(s), but holds {}", name, count, *values);
    return values;
  }

  std::array<int64_t, 4> readPads() {
    const std::optional<Shape> pads = findList("pads", 2 * (rank_ - 2));
    if (!pads || autoPad_ != "NOTSET")
      return {};
    if (rank_ == 3)
      return {0, pads->front(), 0, pads->back()};
    return {(*pads)[0], (*pads)[1], (*pads)[2], (*pads)[3]};
  }

  Node &node_;
  std::string autoPad_;
  int64_t rank_;
};

Tensor conv(Node &node, bool channelsLast) {
  ConvReader reader(node, channelsLast);
  auto geometry = ops::ConvGeometry::of(
      reader.params, compiler::permuted(reader.weights.shape(), kToChannelsLast));
  const Tensor image = channelsLast ? reader.input() : toImage(node, reader.input());
  if (reader.isSame()) {
    for (const auto [index, axis] : llvm::enumerate(std::array{&geometry.down, &geometry.across})) {
      const int64_t inputs = shapeOf(image)[1 + index];
      const int64_t lastStart = (inputs - 1) / axis->stride * axis->stride;
      reader.spreadPadding(*axis, std::max<int64_t>(0, lastStart + axis->span() - inputs));
    }
  }
  const Tensor result = node.conv(image, reader.weights, reader.bias(geometry.outputs()), geometry);
  return channelsLast ? result : fromImage(node, result, reader.rank());
}

void importConvTranspose(Node &node) {
  ConvReader reader(node, /*channelsLast=*/false);
  const auto extra = reader.findPair("output_padding", 0).value_or(std::array<int64_t, 2>{});
  const auto wanted = reader.findPair("output_shape", 1);
  if (reader.params.groups <= 0 || reader.weights.shape()[0] % reader.params.groups != 0)
    throw Error("{} input channels do not divide into {} groups", reader.weights.shape()[0],
                reader.params.groups);
  // The convolution whose gradient this is: its outputs are the channels that are read here.
  auto forward = ops::ConvGeometry::of(reader.params,
                                       compiler::permuted(reader.weights.shape(), kToChannelsLast));
  const Tensor image = toImage(node, reader.input());

  const Shape from = shapeOf(image);
  Shape to = {from[0], 0, 0, forward.depth()};
  for (const auto [index, axis] : llvm::enumerate(std::array{&forward.down, &forward.across})) {
    if (extra[index] < 0 || extra[index] >= std::max(axis->stride, reader.params.dilations[index]))
      throw Error("output_padding must be below the strides or dilations, but is {}", extra);
    const int64_t unpadded = (from[1 + index] - 1) * axis->stride + axis->span() + extra[index];
    int64_t &extent = to[1 + index];
    extent = wanted            ? (*wanted)[index]
             : reader.isSame() ? from[1 + index] * axis->stride
                               : unpadded - axis->padBefore - axis->padAfter;
    if (extent <= 0 || extent >= unpadded + axis->stride)
      throw Error("the result cannot be {} pixels long, where the kernels cover {}", extent,
                  unpadded);
    if (wanted || reader.isSame())
      reader.spreadPadding(*axis, std::max<int64_t>(0, unpadded - extent));
  }

  const SlicedConv slices = splitIntoSlices(forward, reader.weights, from, to);
  const int64_t count = forward.down.stride * forward.across.stride;
  const Floats bias = reader.bias(to[3]).broadcast({count, to[3]}).reshaped({count * to[3]});
  Tensor result = node.conv(image, slices.weights, bias, slices.geometry);
  if (shapeOf(result) != to)
    result = node.create<nn::DepthToSpaceOp>(to, node.value(result), forward.down.stride,
                                             forward.across.stride, /*channel_major=*/false);
  node.setOutput(fromImage(node, result, reader.rank()));
}

/// An activation by ONNX Runtime's name for it, with the attributes of that op in their order.
Tensor activate(Node &node, const Tensor &x, const std::string &name,
                const std::vector<float> &parameters) {
  const auto is = [&](std::string_view kind, size_t count) {
    return name == kind && parameters.size() == count;
  };
  if (is("", 0))
    return x;
  if (const auto *row = findRow(ops::kPointwiseTable, &ops::PointwiseRow::onnxType, name);
      row && parameters.size() == row->parameters().size()) {
    ops::Pointwise function{row->kind};
    llvm::copy(parameters, function.arguments.begin());
    return node.pointwise(x, function);
  }
  if (is("HardSigmoid", 2))
    return node.hardSigmoid(x, parameters[0], parameters[1]);
  if (is("Clip", 2))
    return node.clip(x, parameters[0], parameters[1]);
  throw Error("activation '{}' with parameters {} is not supported", name, parameters);
}

/// activation(conv + optional residual).
void importFusedConv(Node &node) {
  const std::string activation = node.text("activation", "");
  const auto parameters =
      node.findAttribute<std::vector<float>>("activation_params").value_or(std::vector<float>());
  Tensor result = conv(node, /*channelsLast=*/false);
  if (node.hasInput(3))
    result = node.add(result, node.input(3));
  node.setOutput(activate(node, result, activation, parameters));
}

} // namespace

void addConvImporters(NodeImporters &importers) {
  importers["Conv"] = [](Node &node) { node.setOutput(conv(node, /*channelsLast=*/false)); };
  importers["ConvTranspose"] = importConvTranspose;
  importers["com.microsoft.FusedConv"] = importFusedConv;
  importers["com.microsoft.NhwcConv"] = [](Node &node) {
    node.setOutput(conv(node, /*channelsLast=*/true));
  };
}

} // namespace npuvae::importer
