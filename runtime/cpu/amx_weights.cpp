#include "runtime/cpu/amx_weights.h"

#include "ops/bfp16.h"

namespace npuvae::cpu {
namespace {

/// [tap][input channel]
using Filter = std::vector<std::vector<float>>;

void addTo(std::vector<float> &sums, const std::vector<float> &values) {
  std::ranges::transform(sums, values, sums.begin(), std::plus());
}

Filter decodeFilter(const Weights &weights, const AmxStage &stage, int64_t output) {
  const int64_t taps = stage.geometry.taps();
  Filter filter(taps, std::vector<float>(stage.shape.depth));
  for (int64_t part = 0; part < weights.parts; ++part) {
    const std::span blocks = weights.tensor->blocks(part);
    const int64_t perTap = std::ssize(blocks) / (stage.shape.columns * taps);
    for (int64_t tap = 0; tap < taps; ++tap)
      addTo(filter[tap], decodeBfp16Rows(blocks.subspan((output * taps + tap) * perTap, perTap),
                                         perTap * Bfp16Block::kValues));
  }
  return filter;
}

/// After an upsampling, two of the three taps along each axis meet the same pixel.
Filter foldForCorner(const Filter &filter, int64_t corner) {
  const auto folded = [](int64_t tap, int64_t isOdd) { return (tap + 1 - isOdd) / 2; };
  Filter sums(4, std::vector<float>(filter[0].size()));
  for (int64_t tap = 0; tap < std::ssize(filter); ++tap)
    addTo(sums[2 * folded(tap / 3, corner / 2) + folded(tap % 3, corner % 2)], filter[tap]);
  return sums;
}

} // namespace

Buffer makeAmxWeights(const Weights &weights, const AmxStage &stage) {
  const bf16::RightShape &shape = stage.shape;
  Buffer buffer = zeros<Bf16>(stage.corners() * shape.size());
  for (int64_t output = 0; output < shape.columns; ++output) {
    const Filter whole = decodeFilter(weights, stage, output);
    for (int64_t corner = 0; corner < stage.corners(); ++corner) {
      const Filter filter = stage.doubles ? foldForCorner(whole, corner) : whole;
      Bf16 *to = reinterpret_cast<Bf16 *>(buffer.constant.data()) + corner * shape.size();
      const int64_t taps = std::ssize(filter);
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t in = 0; in < shape.depth; ++in) {
          to[shape.offset(output, tap, in)] = Bf16::from(filter[tap][in]);
          if (stage.parts > 1)
            to[shape.offset(output, taps + tap, in)] = lowPartOf(filter[tap][in]);
        }
      }
    }
  }
  return buffer;
}

} // namespace npuvae::cpu
