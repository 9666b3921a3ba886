#include "compiler/import/onnx/transposed_conv.h"

#include "support/error.h"
#include "support/integer_math.h"
#include "support/limits.h"

namespace npuvae::importer {
namespace {

/// Input i times a tap adds to output i * stride + tap * dilation - padBefore.
struct TapPlace {
  int64_t slice;
  /// Output q * stride + slice takes this tap from input q + offset.
  int64_t offset;
};

TapPlace placeOf(const ops::ConvAxis &forward, int64_t tap) {
  const int64_t shift = forward.inputOf(0, tap);
  const int64_t slice = (shift % forward.stride + forward.stride) % forward.stride;
  return {slice, (slice - shift) / forward.stride};
}

ops::ConvAxis slicedAxis(const ops::ConvAxis &forward, int64_t inputs, int64_t outputs) {
  const int64_t first = std::min<int64_t>(0, placeOf(forward, forward.taps - 1).offset);
  const int64_t last = placeOf(forward, 0).offset;
  const int64_t overhang = ceilDiv(outputs, forward.stride) + last - inputs;
  return {last - first + 1, 1, 1, -first, std::max<int64_t>(0, overhang)};
}

} // namespace

SlicedConv splitIntoSlices(const ops::ConvGeometry &forward, const compiler::Floats &weights,
                           const Shape &from, const Shape &to) {
  const int64_t depth = forward.outputs(), channels = forward.depth();
  const ops::ConvGeometry geometry{slicedAxis(forward.down, from[1], to[1]),
                                   slicedAxis(forward.across, from[2], to[2]), 1, depth,
                                   forward.down.stride * forward.across.stride * channels};
  const ops::ConvAxis &down = geometry.down, &across = geometry.across;
  const double count = static_cast<double>(geometry.outputs()) * depth * geometry.taps();
  if (count > limits::kConstantElements)
    throw Error("as a convolution for each slice it would have {:.3g} weights", count);

  std::vector<float> values(static_cast<size_t>(count));
  weights.forEach([&](int64_t index, float weight) {
    const int64_t tap = index % forward.taps(), pair = index / forward.taps();
    const int64_t in = pair / forward.groupDepth;
    const int64_t out = in / forward.groupOutputs * forward.groupDepth + pair % forward.groupDepth;
    const TapPlace y = placeOf(forward.down, tap / forward.across.taps);
    const TapPlace x = placeOf(forward.across, tap % forward.across.taps);
    const int64_t row = (y.slice * forward.across.stride + x.slice) * channels + out;
    values[((row * depth + in) * down.taps + down.padBefore + y.offset) * across.taps +
           across.padBefore + x.offset] = weight;
  });
  return {geometry, {{geometry.outputs(), depth, down.taps, across.taps}, std::move(values)}};
}

} // namespace npuvae::importer
