#include "compiler/dialect/nn/transforms/pooling.h"

#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/dialect/nn/transforms/patterns.h"
#include "compiler/dialect/nn/transforms/pixel_shuffle.h"
#include "compiler/dialect/nn/transforms/selection.h"

#include <numeric>

namespace npuvae::nn {
namespace {

/// An unshuffle's work grows with the square of a block's pixels.
constexpr int64_t kLongestBlockSide = 16;

/// A convolution with no bias and no overlap between its windows.
mlir::Value createBlockConv(mlir::OpBuilder &builder, mlir::Location location, mlir::Value image,
                            const Floats &weights, int64_t groups) {
  const Shape &shape = weights.shape();
  const auto geometry =
      ops::ConvGeometry::of({.strides = {shape[2], shape[3]}, .pads = {{}}, .groups = groups},
                            compiler::permuted(shape, compiler::kToChannelsLast));
  const mlir::Value taps = createConstant(builder, location, weights);
  const mlir::Value bias = createConstant(builder, location, Floats::filled({shape[0]}, 0));
  ConvOp conv = createConv(builder, location, image, taps, bias, geometry);
  conv->setAttr(kOnlyMoves, builder.getUnitAttr());
  return conv;
}

/// One more than the highest position that the digits reach, if all lower digits are there too.
int64_t topOf(const View::Digits &digits) {
  int64_t top = 1;
  for (const auto [extent, stride] : digits)
    top = std::max(top, extent * stride);
  return top;
}

/// The digits of an axis that the view is known to have.
View::Digits digitsOf(const Placement &input, int64_t axis) {
  return input.view.byAxis(input.shape).value_or(std::vector(axis + 1, View::Digits()))[axis];
}

/// Moves the pixels that an axis holds into the channels, as [channel][row][column].
std::optional<Placement> unshuffleAxis(mlir::OpBuilder &builder, mlir::Location location,
                                       const Placement &input, int64_t axis) {
  const int64_t channels = input.channels();
  const View::Digits digits = digitsOf(input, axis);
  if (!input.view.byAxis(input.shape))
    return std::nullopt;
  if (channels % topOf(digits) == 0)
    return input;
  const Shape image = shapeOf(input.storage);
  if (image.size() != 4)
    return std::nullopt;
  const auto heldBetween = [&](int64_t low, int64_t high) {
    int64_t count = 1;
    for (const auto [extent, stride] : digits)
      count *= std::max<int64_t>(std::min(extent * stride, high) / std::max(stride, low), 1);
    return count;
  };
  const int64_t row = image[2] * channels;
  const int64_t height = heldBetween(row, image[1] * row), width = heldBetween(channels, row);
  const int64_t pixels = height * width;
  const std::optional<View> view =
      PixelShuffle{{height, width}, /*isChannelMajor=*/true}.packedView(image, input.view);
  if (!view || std::max(height, width) > kLongestBlockSide || !canSelect(pixels, pixels * channels))
    return std::nullopt;
  Placement packed{nullptr, input.shape, *view};
  if (!view->byAxis(input.shape) || pixels * channels % topOf(digitsOf(packed, axis)) != 0)
    return std::nullopt;
  std::vector<float> ones(channels * pixels * pixels);
  for (int64_t output = 0; output < channels * pixels; ++output)
    ones[output * pixels + output % pixels] = 1;
  packed.storage =
      createBlockConv(builder, location, input.storage,
                      {{channels * pixels, 1, height, width}, std::move(ones)}, channels);
  return packed;
}

/// Where a position goes when the removed digits are taken out of it.
int64_t without(const View::Digits &removed, int64_t position) {
  View::Digits fromTheTop = removed;
  std::ranges::sort(fromTheTop, std::greater(), &View::Digit::stride);
  for (const auto [extent, stride] : fromTheTop)
    position = position / (extent * stride) * stride + position % stride;
  return position;
}

bool takesWholeBlocks(const ops::ConvAxis &axis, int64_t inputs) {
  return axis == ops::ConvAxis{axis.taps, axis.taps, 1, 0, 0} && inputs % axis.taps == 0;
}

ops::ConvAxis overBlocks(const ops::ConvAxis &axis, int64_t side) {
  return {axis.taps * side, axis.stride * side, 1, axis.padBefore * side, axis.padAfter * side};
}

} // namespace

Placement storeAsSeen(mlir::OpBuilder &builder, mlir::Location location, const Placement &input) {
  const auto axes = input.view.byAxis(input.shape).value_or(std::vector<View::Digits>());
  const auto lowest = llvm::find_if(axes, [](const View::Digits &digits) {
    return std::ranges::count(digits, 1, &View::Digit::stride) != 0;
  });
  const int64_t axis = lowest - axes.begin();
  // Only an axis with all the channels can stand for them.
  if (lowest == axes.end() || input.shape[axis] % input.channels() != 0)
    return input;
  std::optional<Placement> packed = unshuffleAxis(builder, location, input, axis);
  if (!packed || packed->channels() != input.shape[axis])
    return input;
  const View order(digitsOf(*packed, axis));
  if (order.isIdentity())
    return *packed;
  std::vector<int64_t> sources(packed->channels());
  order.forEachElement([&](int64_t index, int64_t position) { sources[index] = position; });
  View::Digits digits;
  for (int64_t each = 0; each < std::ssize(input.shape); ++each)
    llvm::append_range(digits, each == axis ? View::Digits{{packed->channels(), 1}}
                                            : digitsOf(*packed, each));
  return {createGather(builder, location, packed->storage, std::ssize(shapeOf(packed->storage)) - 1,
                       ops::IndexRuns::of(sources)),
          input.shape, View(digits)};
}

std::optional<Placement> averageLastAxes(mlir::OpBuilder &builder, mlir::Location location,
                                         const Placement &input, const Shape &result) {
  const int64_t means = elementCount(result), terms = elementCount(input.shape) / means;
  if (terms == 1)
    return input;
  const std::optional<Placement> packed =
      unshuffleAxis(builder, location, {input.storage, {means, terms}, input.view}, 1);
  if (!packed)
    return std::nullopt;
  const View::Digits averaged = digitsOf(*packed, 1);
  const int64_t depth = topOf(averaged), groups = packed->channels() / depth;
  const int64_t outputs = packed->channels() / terms;
  if (!canSelect(depth, outputs))
    return std::nullopt;
  std::vector<float> weights(outputs * depth);
  for (int64_t channel = 0; channel < packed->channels(); ++channel)
    weights[without(averaged, channel) * depth + channel % depth] = 1 / static_cast<float>(terms);

  Shape stored = shapeOf(packed->storage);
  const Shape image = stored.size() == 4 ? stored : Shape{stored[0], 1, stored[1], stored[2]};
  const mlir::Value mean =
      createBlockConv(builder, location, createReshape(builder, location, packed->storage, image),
                      {{outputs, depth, 1, 1}, std::move(weights)}, groups);
  stored.back() = outputs;
  View::Digits kept = digitsOf(*packed, 0);
  for (View::Digit &digit : kept)
    digit.stride = without(averaged, digit.stride);
  return Placement{createReshape(builder, location, mean, stored), result, View(kept)};
}

llvm::LogicalResult convolveBlocks(ConvOp conv, mlir::PatternRewriter &rewriter) {
  auto blocks = conv.getInput().getDefiningOp<ConvOp>();
  if (!hasConstantParameters(conv) || !hasConstantParameters(blocks) ||
      !blocks->hasAttr(kOnlyMoves) || !isAll(constantValue(blocks.getBias()), 0.0F))
    return rewriter.notifyMatchFailure(conv, "its input is more than moved and averaged");
  const ops::ConvGeometry first = geometryOf(blocks), second = geometryOf(conv);
  const Shape image = shapeOf(blocks.getInput());
  const int64_t height = first.down.taps, width = first.across.taps;
  if (first.taps() == 1 || !takesWholeBlocks(first.down, image[1]) ||
      !takesWholeBlocks(first.across, image[2]) || second.down.dilation != 1 ||
      second.across.dilation != 1)
    return rewriter.notifyMatchFailure(conv, "it does not read neighbouring blocks of pixels");
  const int64_t groups = std::gcd(first.groups, second.groups);
  const ops::ConvGeometry both{overBlocks(second.down, height), overBlocks(second.across, width),
                               groups, first.depth() / groups, second.outputs() / groups};
  // A mean that the convolution took in would multiply its work.
  if (!conv->hasAttr(kOnlyMoves) &&
      both.taps() * both.groupDepth > second.taps() * second.groupDepth)
    return rewriter.notifyMatchFailure(conv, "it would sum more products");
  if (!canSelect(both.taps() * both.groupDepth, both.outputs()))
    return rewriter.notifyMatchFailure(conv, "it would have too many weights");

  const std::vector<float> inner = constantValue(blocks.getWeights()).toVector();
  std::vector<float> weights(elementCount(both.weightShape()));
  const int64_t innerRow = first.groupDepth * first.taps();
  constantValue(conv.getWeights()).forEach([&](int64_t index, float weight) {
    const int64_t tap = index % second.taps(), output = index / second.taps() / second.groupDepth;
    const int64_t middle = output / second.groupOutputs * second.groupDepth +
                           index / second.taps() % second.groupDepth;
    const int64_t firstInput = middle / first.groupOutputs * first.groupDepth % both.groupDepth;
    for (int64_t term = 0; term < innerRow; ++term) {
      const int64_t y = tap / second.across.taps * height + term % first.taps() / width;
      const int64_t x = tap % second.across.taps * width + term % width;
      const int64_t plane = output * both.groupDepth + firstInput + term / first.taps();
      weights[plane * both.taps() + y * both.across.taps + x] +=
          weight * inner[middle * innerRow + term];
    }
  });
  const mlir::Location location = fusedLocation(conv, blocks);
  const mlir::Value taps = createConstant(
      rewriter, location,
      {compiler::permuted(both.weightShape(), compiler::kToChannelsFirst), std::move(weights)});
  ConvOp joined = createConv(rewriter, location, blocks.getInput(), taps, conv.getBias(), both);
  if (conv->hasAttr(kOnlyMoves))
    joined->setAttr(kOnlyMoves, rewriter.getUnitAttr());
  rewriter.replaceOp(conv, joined);
  return llvm::success();
}

} // namespace npuvae::nn
