#include "compiler/dialect/tile/fold_upsampling.h"

#include "support/integer_math.h"

#include <functional>

namespace npuvae::tile {
namespace {

using Values = std::array<float, Bfp16Block::kValues>;

/// Which of the two distinct pixels a tap of an even or odd output pixel sees.
int foldedTap(int tap, int parity) {
  return tap > parity ? 1 : 0;
}

/// The four sums of taps that give one corner of each 2x2 square.
std::array<Values, 4> sumTaps(const std::array<Values, 9> &taps, int corner) {
  std::array<Values, 4> sums{};
  for (int tap = 0; tap < 9; ++tap) {
    Values &sum = sums[2 * foldedTap(tap / 3, corner / 2) + foldedTap(tap % 3, corner % 2)];
    std::ranges::transform(sum, taps[tap], sum.begin(), std::plus());
  }
  return sums;
}

std::array<Values, 9> tapsOf(const ops::Tensor &weights, int64_t output, int64_t block,
                             int64_t blocks) {
  std::array<Values, 9> taps{};
  for (int64_t part = 0; part < weights.type.parts(); ++part) {
    for (int tap = 0; tap < 9; ++tap) {
      Values values{};
      weights.blocks(part)[(output * 9 + tap) * blocks + block].decode(values);
      std::ranges::transform(taps[tap], values, taps[tap].begin(), std::plus());
    }
  }
  return taps;
}

} // namespace

// Neighbouring pixels are alike, so what matters most is the sum of the taps. Each tap's rounding
// error is therefore carried into the next, from the largest sum to the smallest.
std::vector<Bfp16Block> foldUpsampling(const ops::Tensor &weights, bool staysSplit) {
  const int64_t outputs = weights.type.shape.front();
  const int64_t blocks = ceilDiv(weights.type.shape.back(), Bfp16Block::kValues);
  const int64_t perPart = 4 * outputs * 4 * blocks;
  std::vector<Bfp16Block> folded(perPart * (staysSplit ? 2 : 1));
  for (int64_t index = 0; index < outputs * blocks; ++index) {
    const int64_t output = index / blocks, block = index % blocks;
    const std::array<Values, 9> taps = tapsOf(weights, output, block, blocks);
    for (int corner = 0; corner < 4; ++corner) {
      const std::array<Values, 4> sums = sumTaps(taps, corner);
      Values carried{};
      for (int turn = 0; turn < 4; ++turn) {
        // The tap opposite the corner gathers four of the nine, and the one at the corner only one.
        const int tap = corner ^ (3 - turn);
        std::ranges::transform(carried, sums[tap], carried.begin(), std::plus());
        for (int64_t at = ((corner * outputs + output) * 4 + tap) * blocks + block;
             at < std::ssize(folded); at += perPart)
          folded[at].takeFrom(carried);
      }
    }
  }
  return folded;
}

} // namespace npuvae::tile
