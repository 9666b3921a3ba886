// Convolutions and resizing.
#include "compiler/import/node.h"

#include <fmt/ranges.h>

#include <cmath>

namespace npuvae::importer {
namespace {

using compiler::kToChannelsFirst;
using compiler::kToChannelsLast;

Tensor imageInput(Node &node, size_t index) {
  Tensor input = node.input(index);
  if (rankOf(input) != 4)
    throw Error("only 2D images are supported, but input {} has shape {}", index, shapeOf(input));
  return input;
}

void requireOnes(Node &node, const std::string &name) {
  const Shape values = node.findAttribute<Shape>(name).value_or(Shape());
  if (llvm::any_of(values, [](int64_t value) { return value != 1; }))
    throw Error("{} must be 1, but are {}", name, values);
}

/// Checks all that Conv and its variants share but the image, and gives [out, in, height, width].
Floats convWeights(Node &node, bool channelsLast) {
  requireOnes(node, "strides");
  requireOnes(node, "dilations");
  node.requireInteger("group", 1);
  const std::string autoPad = node.text("auto_pad", "NOTSET");
  const Shape pads = node.findAttribute<Shape>("pads").value_or(Shape(4, 0));
  const std::optional<Shape> declaredKernel = node.findAttribute<Shape>("kernel_shape");

  imageInput(node, 1);
  const Floats weights =
      channelsLast ? node.floatsInput(1).transposed(kToChannelsFirst) : node.floatsInput(1);
  const Shape kernel = {weights.shape()[2], weights.shape()[3]};
  if (declaredKernel.value_or(kernel) != kernel)
    throw Error("kernel_shape disagrees with the weights, whose kernel is {}", kernel);
  if (kernel != Shape{1, 1} && kernel != Shape{3, 3})
    throw Error("the kernel must be 1x1 or 3x3, but is {}x{}", kernel[0], kernel[1]);
  if (autoPad != "SAME_UPPER" && autoPad != "SAME_LOWER") {
    if (autoPad != "NOTSET" && autoPad != "VALID")
      throw Error("auto_pad '{}' is not supported", autoPad);
    const Shape padding = autoPad == "VALID" ? Shape(4, 0) : pads;
    if (padding != Shape(4, kernel[0] / 2))
      throw Error("a {0}x{0} kernel needs pads of {1}, which keep the size, but has {2}", kernel[0],
                  kernel[0] / 2, padding);
  }
  return weights;
}

Tensor conv(Node &node, bool channelsLast) {
  const Floats weights = convWeights(node, channelsLast);
  const int64_t outputs = weights.shape()[0];
  const Floats bias = node.hasInput(2) ? node.floatsInput(2) : Floats::filled({outputs}, 0);
  Tensor image = imageInput(node, 0);
  if (!channelsLast)
    image = node.transpose(image, kToChannelsLast);
  Shape shape = shapeOf(image);
  shape.back() = outputs;
  image = node.create<nn::ConvOp>(shape, node.value(image), node.value(weights), node.value(bias));
  return channelsLast ? image : node.transpose(image, kToChannelsFirst);
}

/// activation(conv + optional residual).
void importFusedConv(Node &node) {
  const std::string activation = node.text("activation", "");
  const auto bounds =
      node.findAttribute<std::vector<float>>("activation_params").value_or(std::vector<float>());
  const bool isClip = activation == "Clip" && bounds.size() == 2;
  if (!isClip && !llvm::is_contained({"", "Relu", "Sigmoid", "Tanh"}, std::string_view(activation)))
    throw Error("activation '{}' with parameters {} is not supported", activation, bounds);

  Tensor result = conv(node, /*channelsLast=*/false);
  if (node.hasInput(3))
    result = node.add(result, node.input(3));
  if (isClip)
    result = node.clip(result, bounds[0], bounds[1]);
  else if (activation == "Relu")
    result = node.unary<nn::ReluOp>(result);
  else if (activation == "Sigmoid")
    result = node.unary<nn::SigmoidOp>(result);
  else if (activation == "Tanh")
    result = node.unary<nn::TanhOp>(result);
  node.setOutput(result);
}

/// How a nearest-neighbour Resize picks its source pixel.
struct Sampling {
  std::string coordinates;
  std::string rounding;

  double position(double index, double scale, double from, double to) const {
    if (coordinates == "asymmetric")
      return index / scale;
    if (coordinates == "align_corners")
      return to == 1 ? 0 : index * (from - 1) / (to - 1);
    if (coordinates == "half_pixel" || coordinates == "pytorch_half_pixel")
      return (index + 0.5) / scale - 0.5;
    if (coordinates == "half_pixel_symmetric")
      return from / 2 * (1 - to / (scale * from)) + (index + 0.5) / scale - 0.5;
    throw Error("coordinate_transformation_mode '{}' is not supported", coordinates);
  }

  double round(double position) const {
    if (rounding == "floor")
      return std::floor(position);
    if (rounding == "ceil")
      return std::ceil(position);
    if (rounding == "round_prefer_floor")
      return std::ceil(position - 0.5);
    if (rounding == "round_prefer_ceil")
      return std::floor(position + 0.5);
    throw Error("nearest_mode '{}' is not supported", rounding);
  }

  /// Many combinations of modes amount to repeating each pixel; this tries every output index.
  void requireRepetition(double scale, int64_t from, int64_t to) const {
    if (from == 0 || to < from || to % from != 0)
      throw Error("it must enlarge by a whole factor, but resizes {} to {}", from, to);
    for (int64_t index = 0; index < to; ++index) {
      const double source =
          std::clamp<double>(round(position(index, scale, from, to)), 0, from - 1);
      if (static_cast<int64_t>(source) != index / (to / from))
        throw Error("'{}' coordinates with '{}' rounding do not simply repeat each pixel",
                    coordinates, rounding);
    }
  }
};

void importResize(Node &node) {
  if (const std::string mode = node.text("mode", "nearest"); mode != "nearest")
    throw Error("mode must be 'nearest', but is '{}'", mode);
  if (const std::string policy = node.text("keep_aspect_ratio_policy", "stretch");
      policy != "stretch")
    throw Error("keep_aspect_ratio_policy must be 'stretch', but is '{}'", policy);
  const Sampling sampling{node.text("coordinate_transformation_mode", "half_pixel"),
                          node.text("nearest_mode", "round_prefer_floor")};
  const Shape axes = node.findAttribute<Shape>("axes").value_or(Shape{0, 1, 2, 3});
  // These, and the region of interest, concern interpolation and cropping.
  node.dismissAttributes({"antialias", "cubic_coeff_a", "exclude_outside", "extrapolation_value"});
  node.dismissInput(1);

  const Tensor image = imageInput(node, 0);
  const Shape from = shapeOf(image), sizes = node.listInput(3);
  const std::vector<float> scales =
      node.hasInput(2) ? node.floatsInput(2).toVector() : std::vector<float>();
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size())
    throw Error("it needs either scales or sizes for {} axes, but has {} and {}", axes.size(),
                scales, sizes);
  Shape to = from;
  for (const auto [index, given] : llvm::enumerate(axes)) {
    const int64_t axis = resolveAxis(given, 4);
    const double scale =
        sizes.empty() ? scales[index] : static_cast<double>(sizes[index]) / from[axis];
    if (!(scale > 0 && scale * from[axis] < 0x1p31))
      throw Error("scale {} is out of range", scale);
    to[axis] = sizes.empty() ? static_cast<int64_t>(scale * from[axis]) : sizes[index];
    sampling.requireRepetition(scale, from[axis], to[axis]);
  }

  if (to[1] != from[1])
    return node.setOutput(node.create<nn::UpsampleOp>(to, node.value(image)));
  if (to == from)
    return node.setOutput(node.reshape(image, to));
  const Tensor result = node.create<nn::UpsampleOp>(
      compiler::permuted(to, kToChannelsLast), node.value(node.transpose(image, kToChannelsLast)));
  node.setOutput(node.transpose(result, kToChannelsFirst));
}

} // namespace

void addImageImporters(NodeImporters &importers) {
  importers["Conv"] = [](Node &node) { node.setOutput(conv(node, /*channelsLast=*/false)); };
  importers["Resize"] = importResize;
  importers["com.microsoft.FusedConv"] = importFusedConv;
  importers["com.microsoft.NhwcConv"] = [](Node &node) {
    node.setOutput(conv(node, /*channelsLast=*/true));
  };
}

} // namespace npuvae::importer
