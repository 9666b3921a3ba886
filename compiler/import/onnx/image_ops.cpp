// Ops that change the size of an image.
#include "compiler/import/onnx/node.h"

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

void importDepthToSpace(Node &node) {
  const auto side = node.attribute<int64_t>("blocksize");
  const std::string mode = node.text("mode", "DCR");
  if (mode != "DCR" && mode != "CRD")
    throw Error("mode must be 'DCR' or 'CRD', but is '{}'", mode);
  const Tensor image = node.transpose(imageInput(node, 0), kToChannelsLast);
  const Shape from = shapeOf(image);
  if (side <= 0 || from[3] % side != 0 || from[3] / side % side != 0)
    throw Error("{0} channels do not divide among {1}x{1} pixels", from[3], side);
  const Shape to = {from[0], from[1] * side, from[2] * side, from[3] / side / side};
  node.setOutput(node.transpose(
      node.create<nn::DepthToSpaceOp>(to, node.value(image), side, side, mode == "CRD"),
      kToChannelsFirst));
}

void importPad(Node &node) {
  if (const std::string mode = node.text("mode", "constant"); mode != "constant")
    throw Error("mode must be 'constant', but is '{}'", mode);
  if (node.hasInput(2) && node.scalarInput(2) != 0)
    throw Error("it must pad with zeros, but pads with {}", node.scalarInput(2));
  const Tensor input = node.input(0);
  const Shape pads = node.integersInput(1).toVector();
  Shape shape = shapeOf(input), before(shape.size()), axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (node.hasInput(3))
    axes = node.listInput(3);
  if (pads.size() != 2 * resolveAxes(axes, rankOf(input)).size() ||
      llvm::any_of(pads, [](int64_t pad) { return pad < 0 || pad > INT32_MAX; }))
    throw Error("pads must be two counts for each of {} axes, but are {}", axes.size(), pads);
  for (const auto [index, given] : llvm::enumerate(axes)) {
    const int64_t axis = resolveAxis(given, rankOf(input));
    before[axis] = pads[index];
    shape[axis] += pads[index] + pads[axes.size() + index];
  }
  node.setOutput(shape == shapeOf(input)
                     ? node.reshape(input, shape)
                     : node.create<nn::PadOp>(shape, node.value(input), llvm::ArrayRef(before)));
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

  /// Many combinations of modes amount to repeating each pixel. Positions rise evenly, so it is
  /// enough to try where the copies of a pixel start and end, and on a long axis only near its
  /// ends.
  void requireRepetition(double scale, int64_t from, int64_t to) const {
    if (from == 0 || to < from || to % from != 0)
      throw Error("it must enlarge by a whole factor, but resizes {} to {}", from, to);
    constexpr int64_t kPixelsAtEachEnd = 1024;
    const int64_t copies = to / from;
    const auto isRepeated = [&](int64_t pixel) {
      return llvm::all_of(std::array{pixel * copies, (pixel + 1) * copies - 1}, [&](int64_t index) {
        return std::clamp<double>(round(position(index, scale, from, to)), 0, from - 1) == pixel;
      });
    };
    for (int64_t pixel = 0; pixel < std::min(from, kPixelsAtEachEnd); ++pixel) {
      if (!isRepeated(pixel) || !isRepeated(from - 1 - pixel))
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
  importers["DepthToSpace"] = importDepthToSpace;
  importers["Pad"] = importPad;
  importers["Resize"] = importResize;
}

} // namespace npuvae::importer
