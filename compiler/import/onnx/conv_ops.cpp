// Convolutions, plain and transposed, of signals, images and videos.
#include "compiler/dialect/nn/video.h"
#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/transposed_conv.h"
#include "compiler/import/onnx/video_conv.h"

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
/// A video's third is kept apart.
class ConvReader {
public:
  ConvReader(Node &node, bool channelsLast)
      : node_(node), autoPad_(node.text("auto_pad", "NOTSET")), rank_(rankOf(node.input(1))) {
    if (!isSame() && autoPad_ != "NOTSET" && autoPad_ != "VALID")
      throw Error("auto_pad '{}' is not supported", autoPad_);
    if (rank_ != 4 && ((rank_ != 3 && !isVideo()) || channelsLast))
      throw Error("only {} axes can be convolved, but the weights have shape {}",
                  channelsLast ? "two" : "one to three", shapeOf(node.input(1)));
    const Floats stored = node.floatsInput(1);
    const Shape &shape = stored.shape();
    weights = channelsLast ? stored.transposed(kToChannelsFirst)
              : rank_ == 3 ? stored.reshaped({shape[0], shape[1], 1, shape[2]})
                           : stored;
    if (weights.size() == 0)
      throw Error("the weights have shape {}, with no elements", shape);

    const Shape kernel(weights.shape().end() - (rank_ - 2), weights.shape().end());
    if (findList("kernel_shape", rank_ - 2).value_or(kernel) != kernel)
      throw Error("kernel_shape disagrees with the weights, whose kernel is {}", kernel);
    params.strides = findPair("strides", 1).value_or(params.strides);
    params.dilations = findPair("dilations", 1).value_or(params.dilations);
    params.groups = node.integer("group", 1);
    params.pads = readPads();
  }

  int64_t rank() const { return rank_; }
  bool isVideo() const { return rank_ == nn::kVideoRank; }
  bool isSame() const { return autoPad_ == "SAME_UPPER" || autoPad_ == "SAME_LOWER"; }

  /// An attribute with a number for each axis. A signal's height gets `forHeight`.
  std::optional<std::array<int64_t, 2>> findPair(const std::string &name, int64_t forHeight) {
    const std::optional<Shape> values = findList(name, rank_ - 2);
    if (!values)
      return std::nullopt;
    return {{rank_ == 3 ? forHeight : values->rbegin()[1], values->back()}};
  }

  /// Of one time tap, for a video.
  ops::ConvGeometry geometry() const {
    const Shape &shape = weights.shape();
    return ops::ConvGeometry::of(params, {shape[0], shape.rbegin()[1], shape.back(), shape[1]});
  }

  /// A video's time, which has the rules and limits of any other axis.
  ops::ConvAxis time() {
    const auto first = [&](const std::string &name) {
      return findList(name, 3).value_or(Shape{1}).front();
    };
    const Shape pads = findPads();
    return ops::ConvGeometry::of({.strides = {first("strides"), 1},
                                  .dilations = {first("dilations"), 1},
                                  .pads = {{pads[0], 0, pads[3], 0}}},
                                 {1, weights.shape()[nn::kTimeAxis], 1, 1})
        .down;
  }

  /// Gives an axis the padding that `auto_pad` asks for, if it does.
  void padToSame(ops::ConvAxis &axis, int64_t inputs) const {
    const int64_t lastStart = (inputs - 1) / axis.stride * axis.stride;
    if (isSame())
      spreadPadding(axis, std::max<int64_t>(0, lastStart + axis.span() - inputs));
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

  /// The first two axes as the file has them, then a video's time, then height and width.
  Floats weights = Floats::filled({}, 0);
  ops::Conv params;

private:
  std::optional<Shape> findList(const std::string &name, int64_t count) {
    std::optional<Shape> values = node_.findAttribute<Shape>(name);
    if (values && std::ssize(*values) != count)
      throw Error("{} must hold {} number(s), but holds {}", name, count, *values);
    return values;
  }

  Shape findPads() {
    const std::optional<Shape> pads = findList("pads", 2 * (rank_ - 2));
    return pads && autoPad_ == "NOTSET" ? *pads : Shape(2 * (rank_ - 2));
  }

  std::array<int64_t, 4> readPads() {
    const Shape pads = findPads();
    if (rank_ == 3)
      return {0, pads.front(), 0, pads.back()};
    const int64_t axes = rank_ - 2;
    return {pads[axes - 2], pads[axes - 1], pads.rbegin()[1], pads.back()};
  }

  Node &node_;
  std::string autoPad_;
  int64_t rank_;
};

Tensor videoConv(Node &node, ConvReader &reader) {
  ops::ConvGeometry geometry = reader.geometry();
  ops::ConvAxis time = reader.time();
  const Tensor video = reader.input();
  for (const auto [index, axis] :
       llvm::enumerate(std::array{&time, &geometry.down, &geometry.across}))
    reader.padToSame(*axis, shapeOf(video)[nn::kTimeAxis + index]);
  return convolveVideo(node, video, reader.weights, reader.bias(geometry.outputs()), time,
                       geometry);
}

Tensor conv(Node &node, bool channelsLast) {
  ConvReader reader(node, channelsLast);
  if (reader.isVideo())
    return videoConv(node, reader);
  ops::ConvGeometry geometry = reader.geometry();
  const Tensor image = channelsLast ? reader.input() : toImage(node, reader.input());
  reader.padToSame(geometry.down, shapeOf(image)[1]);
  reader.padToSame(geometry.across, shapeOf(image)[2]);
  const Tensor result = node.conv(image, reader.weights, reader.bias(geometry.outputs()), geometry);
  return channelsLast ? result : fromImage(node, result, reader.rank());
}

void importConvTranspose(Node &node) {
  ConvReader reader(node, /*channelsLast=*/false);
  if (reader.isVideo())
    throw Error("only one or two axes can be convolved in transpose, but the weights have shape {}",
                reader.weights.shape());
  const auto extra = reader.findPair("output_padding", 0).value_or(std::array<int64_t, 2>{});
  const auto wanted = reader.findPair("output_shape", 1);
  if (reader.params.groups <= 0 || reader.weights.shape()[0] % reader.params.groups != 0)
    throw Error("{} input channels do not divide into {} groups", reader.weights.shape()[0],
                reader.params.groups);
  // The convolution whose gradient this is: its outputs are the channels that are read here.
  ops::ConvGeometry forward = reader.geometry();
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
