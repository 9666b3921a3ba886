// Resize: any nearest-neighbour one, and linear enlargements by whole factors.
#include "compiler/import/onnx/node.h"

#include <fmt/ranges.h>

#include <cmath>

namespace npuvae::importer {
namespace {

struct ResizedAxis {
  int64_t from;
  int64_t to;
  float scale = 1;

  bool changes() const { return from != to || scale != 1; }
  /// 0 if it is not whole.
  int64_t factor() const { return to % from == 0 ? to / from : 0; }
};

/// Where a Resize finds the source of a pixel.
struct Sampling {
  std::string coordinates;
  std::string rounding;

  /// ONNX Runtime computes this in fp32, which decides where a position is close to a tie.
  template <typename Real>
  Real position(int64_t pixel, const ResizedAxis &axis) const {
    constexpr Real kHalf = 0.5;
    const auto index = static_cast<Real>(pixel), from = static_cast<Real>(axis.from),
               to = static_cast<Real>(axis.to), scale = static_cast<Real>(axis.scale);
    if (coordinates == "asymmetric")
      return index / scale;
    if (coordinates == "align_corners")
      return to == 1 ? 0 : index * (from - 1) / (to - 1);
    if (coordinates == "pytorch_half_pixel" && to == 1)
      return 0;
    if (coordinates == "half_pixel" || coordinates == "pytorch_half_pixel")
      return (index + kHalf) / scale - kHalf;
    if (coordinates == "half_pixel_symmetric")
      return from / 2 * (1 - to / (scale * from)) + (index + kHalf) / scale - kHalf;
    if (coordinates == "tf_half_pixel_for_nn")
      return (index + kHalf) / scale;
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

  template <typename Real>
  int64_t nearest(int64_t pixel, const ResizedAxis &axis) const {
    return static_cast<int64_t>(std::clamp<double>(round(position<Real>(pixel, axis)), 0,
                                                   static_cast<double>(axis.from - 1)));
  }

  /// Many combinations of modes amount to repeating each pixel. Positions rise evenly, so it is
  /// enough to try where the copies of a pixel start and end, and on a long axis only near its
  /// ends.
  bool repeats(const ResizedAxis &axis) const {
    constexpr int64_t kPixelsAtEachEnd = 1024;
    const int64_t copies = axis.factor();
    const auto isRepeated = [&](int64_t pixel) {
      return nearest<double>(pixel * copies, axis) == pixel &&
             nearest<double>((pixel + 1) * copies - 1, axis) == pixel;
    };
    for (int64_t pixel = 0; pixel < std::min(axis.from, kPixelsAtEachEnd); ++pixel)
      if (copies == 0 || !isRepeated(pixel) || !isRepeated(axis.from - 1 - pixel))
        return false;
    return true;
  }
};

using ResizedAxes = std::vector<ResizedAxis>;

ResizedAxes readAxes(Node &node, const Shape &from, const std::optional<Shape> &given) {
  ResizedAxes result;
  Shape axes;
  for (const auto [axis, extent] : llvm::enumerate(from)) {
    result.push_back({extent, extent});
    axes.push_back(axis);
  }
  axes = given.value_or(axes);
  const Shape sizes = node.listInput(3);
  const std::vector<float> scales =
      node.hasInput(2) ? node.floatsInput(2).toVector() : std::vector<float>();
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size())
    throw Error("it needs either scales or sizes for {} axes, but has {} and {}", axes.size(),
                scales, sizes);
  for (const auto [index, number] : llvm::enumerate(axes)) {
    ResizedAxis &axis = result[resolveAxis(number, std::ssize(from))];
    const auto extent = static_cast<float>(axis.from);
    axis.scale = sizes.empty() ? scales[index] : static_cast<float>(sizes[index]) / extent;
    if (!(axis.scale * extent >= 1 || (!sizes.empty() && sizes[index] == 1)) ||
        !(axis.scale * extent < 0x1p31))
      throw Error("scale {} is out of range", axis.scale);
    const bool isWhole = axis.scale == std::trunc(axis.scale);
    axis.to = !sizes.empty() ? sizes[index]
              : isWhole      ? static_cast<int64_t>(axis.scale) * axis.from
                             : static_cast<int64_t>(axis.scale * extent);
  }
  return result;
}

/// Resizes a channels-last image by its height's and its width's axis.
using ImageResize = llvm::function_ref<Tensor(const Tensor &, ResizedAxis, ResizedAxis)>;

/// Gives nothing unless the tensor is an image or a signal whose pixels alone are resized.
std::optional<Tensor> resizeAsImage(Node &node, const Tensor &tensor, const ResizedAxes &axes,
                                    ImageResize resize) {
  if ((axes.size() != 3 && axes.size() != 4) || axes[0].changes() ||
      (axes[1].changes() && axes.back().changes()))
    return std::nullopt;
  if (axes.size() == 4 && axes[1].changes())
    return resize(tensor, axes[1], axes[2]);
  if (axes.size() == 4)
    return node.transpose(
        resize(node.transpose(tensor, compiler::kToChannelsLast), axes[2], axes[3]),
        compiler::kToChannelsFirst);
  const bool isTokens = axes[1].changes();
  const ResizedAxis length = axes[isTokens ? 1 : 2];
  const int64_t batch = axes[0].from, channels = axes[isTokens ? 2 : 1].from;
  const Tensor row = node.reshape(isTokens ? tensor : node.swapAxes(tensor, 1, 2),
                                  {batch, 1, length.from, channels});
  const Tensor result = node.reshape(resize(row, {1, 1}, length), {batch, length.to, channels});
  return isTokens ? result : node.swapAxes(result, 1, 2);
}

Tensor repeatPixels(Node &node, const Tensor &image, int64_t height, int64_t width) {
  const Shape from = shapeOf(image);
  return node.create<nn::UpsampleOp>({from[0], height, width, from[3]}, node.value(image));
}

Tensor resizeNearest(Node &node, Tensor tensor, const ResizedAxes &axes, const Sampling &sampling) {
  const auto repeat = [&](const Tensor &image, ResizedAxis down, ResizedAxis across) {
    return repeatPixels(node, image, down.to, across.to);
  };
  if (llvm::all_of(
          axes, [&](const ResizedAxis &axis) { return !axis.changes() || sampling.repeats(axis); }))
    if (std::optional<Tensor> result = resizeAsImage(node, tensor, axes, repeat))
      return *result;
  for (const auto [index, axis] : llvm::enumerate(axes))
    if (axis.changes())
      tensor = node.resample(tensor, index, axis.to,
                             [&](int64_t pixel) { return sampling.nearest<float>(pixel, axis); });
  return tensor;
}

/// Linear interpolation is the mean over a window, one pixel of the source wide, of repeated
/// pixels.
struct MeanWindow {
  std::vector<float> taps;
  /// How many of them lie before the pixel that they compute.
  int64_t before;

  MeanWindow(int64_t factor, bool isCentred)
      : taps(factor, 1 / static_cast<float>(factor)), before(isCentred ? factor / 2 : 0) {
    if (isCentred && factor % 2 == 0)
      taps.push_back(taps.front() /= 2);
  }
};

Tensor interpolate(Node &node, const Tensor &image, const std::array<ResizedAxis, 2> &axes,
                   bool isCentred) {
  Tensor large = repeatPixels(node, image, axes[0].to, axes[1].to);
  std::vector<Floats> filters;
  for (const auto [index, axis] : llvm::enumerate(axes)) {
    const MeanWindow window(axis.factor(), isCentred);
    const int64_t taps = std::ssize(window.taps);
    large = node.resample(large, 1 + index, axis.to + taps - 1, [&](int64_t place) {
      return std::clamp<int64_t>(place - window.before, 0, axis.to - 1);
    });
    filters.emplace_back(index == 0 ? Shape{taps, 1} : Shape{taps}, window.taps);
  }
  const int64_t channels = shapeOf(image).back();
  const Shape shape = {channels, 1, filters[0].size(), filters[1].size()};
  checkHoldable(shape);
  return node.conv(large, zipElements(shape, filters[0], filters[1], std::multiplies()),
                   Floats::filled({channels}, 0),
                   ops::ConvGeometry::of({.pads = {{0, 0, 0, 0}}, .groups = channels},
                                         compiler::permuted(shape, compiler::kToChannelsLast)));
}

Tensor resizeLinear(Node &node, const Tensor &tensor, const ResizedAxes &axes,
                    const Sampling &sampling) {
  constexpr int64_t kLargestFactor = 64;
  for (const ResizedAxis &axis : axes)
    if (axis.scale != static_cast<float>(axis.factor()) || axis.factor() > kLargestFactor)
      throw Error(
          "a linear resize must enlarge by a whole factor of up to {}, but resizes {} to {}",
          kLargestFactor, axis.from, axis.to);
  const std::optional<Tensor> result = resizeAsImage(
      node, tensor, axes, [&](const Tensor &image, ResizedAxis down, ResizedAxis across) {
        return interpolate(node, image, {down, across}, sampling.coordinates != "asymmetric");
      });
  if (!result)
    throw Error("a linear resize must change only the pixels of an image or a signal");
  return *result;
}

void importResize(Node &node) {
  const std::string mode = node.text("mode", "nearest");
  if (mode != "nearest" && mode != "linear")
    throw Error("mode must be 'nearest' or 'linear', but is '{}'", mode);
  if (const std::string policy = node.text("keep_aspect_ratio_policy", "stretch");
      policy != "stretch")
    throw Error("keep_aspect_ratio_policy must be 'stretch', but is '{}'", policy);
  const Sampling sampling{node.text("coordinate_transformation_mode", "half_pixel"),
                          node.text("nearest_mode", "round_prefer_floor")};
  // With other coordinates, the weights differ from pixel to pixel.
  if (mode == "linear" && !llvm::is_contained({"asymmetric", "half_pixel", "pytorch_half_pixel",
                                               "half_pixel_symmetric"},
                                              std::string_view(sampling.coordinates)))
    throw Error("a linear resize must have half-pixel or asymmetric coordinates, but has '{}'",
                sampling.coordinates);
  const std::optional<Shape> givenAxes = node.findAttribute<Shape>("axes");
  // These, and the region of interest, concern shrinking, cubic interpolation and cropping.
  node.dismissAttributes({"antialias", "cubic_coeff_a", "exclude_outside", "extrapolation_value"});
  node.dismissInput(1);

  const Tensor input = node.input(0);
  if (elementCount(shapeOf(input)) == 0)
    throw Error("the input has shape {}, with no elements", shapeOf(input));
  const ResizedAxes axes = readAxes(node, shapeOf(input), givenAxes);
  node.setOutput(llvm::none_of(axes, std::mem_fn(&ResizedAxis::changes))
                     ? node.reshape(input, shapeOf(input))
                 : mode == "linear" ? resizeLinear(node, input, axes, sampling)
                                    : resizeNearest(node, input, axes, sampling));
}

} // namespace

void addResizeImporters(NodeImporters &importers) {
  importers["Resize"] = importResize;
}

} // namespace npuvae::importer
