#include "compiler/import/checkpoint/clip_kernel.h"

#include "compiler/support/rearrange.h"
#include "support/error.h"
#include "support/limits.h"

namespace npuvae::importer {
namespace {

using compiler::Floats;

std::vector<float> zeroWeights(const Shape &shape) {
  if (uncheckedElementCount(shape) > limits::kConstantElements)
    throw Error("it rearranges {} channels into {}, which takes more than 2^27 weights", shape[1],
                shape[0]);
  return std::vector<float>(elementCount(shape));
}

} // namespace

ClipKernel ClipKernel::selecting(int64_t inputs, llvm::ArrayRef<int64_t> sources) {
  const int64_t outputs = std::ssize(sources);
  const Shape shape = {outputs, inputs, 1, 1, 1};
  std::vector<float> ones = zeroWeights(shape);
  for (int64_t output = 0; output < outputs; ++output)
    ones[output * inputs + sources[output]] = 1;
  return {{shape, std::move(ones)}, Floats::filled({outputs}, 0), true};
}

ClipKernel ClipKernel::averaging(int64_t inputs, int64_t outputs, ClipBlock block) {
  const int64_t perOutput = inputs * block.size(), run = perOutput / outputs;
  if (perOutput % outputs != 0)
    throw Error("a shortcut cannot average {} channels into {}", perOutput, outputs);
  const Shape shape = {outputs, inputs, block.frames, block.side, block.side};
  std::vector<float> shares = zeroWeights(shape);
  for (int64_t output = 0; output < outputs; ++output)
    std::fill_n(shares.begin() + output * (perOutput + run), run, 1 / static_cast<float>(run));
  return {{shape, std::move(shares)}, Floats::filled({outputs}, 0), true};
}

ClipKernel ClipKernel::withOutputs(int64_t first, int64_t count) const {
  return {weights.sliced(0, first, count), bias.sliced(0, first, count), onlyMoves};
}

ClipKernel ClipKernel::withOutputs(llvm::ArrayRef<int64_t> picked) const {
  return {gathered(weights, 0, picked), gathered(bias, 0, picked), onlyMoves};
}

ClipKernel ClipKernel::gatheringBlocks(ClipBlock block) const {
  const int64_t inputs = weights.shape()[1], taps = frames() * side() * side();
  const int64_t longer = frames() + block.frames - 1, wider = side() + block.side - 1;
  const Shape shape = {outputs() * block.size(), inputs, longer, wider, wider};
  const auto offsetOf = [&](int64_t index, int64_t extent) {
    return (index / extent / extent * wider + index / extent % extent) * wider + index % extent;
  };
  // Each place in the block gets the kernel, moved by that place.
  std::vector<float> moved = zeroWeights(shape);
  weights.forEach([&](int64_t index, float weight) {
    const int64_t output = index / taps / inputs, input = index / taps % inputs;
    for (int64_t place = 0; place < block.size(); ++place)
      moved[((output * block.size() + place) * inputs + input) * longer * wider * wider +
            offsetOf(place, block.side) + offsetOf(index % taps, side())] = weight;
  });
  return {{shape, std::move(moved)},
          bias.reshaped({outputs(), 1}).broadcast({outputs(), block.size()}).reshaped({shape[0]})};
}

std::vector<int64_t> channelsOfFrame(int64_t channels, ClipBlock block, int64_t frame) {
  const int64_t pixels = block.side * block.side;
  std::vector<int64_t> picked;
  for (int64_t pixel = 0; pixel < pixels; ++pixel)
    for (int64_t start = 0; start < channels; start += block.size())
      picked.push_back(start + frame * pixels + pixel);
  return picked;
}

} // namespace npuvae::importer
