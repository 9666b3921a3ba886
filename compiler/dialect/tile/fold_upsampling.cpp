#include "compiler/dialect/tile/fold_upsampling.h"

namespace npuvae::tile {
namespace {

using Values = std::array<float, Bfp16Block::kValues>;

/// Which of the two distinct pixels a tap of an even or odd output pixel sees.
int foldedTap(int tap, int parity) {
  return tap > parity ? 1 : 0;
}

/// Neighbouring pixels are alike, so what matters most is the sum of the taps. Each tap's rounding
/// error is therefore carried into the next, from the largest sum to the smallest.
std::array<Bfp16Block, 4> foldCorner(const std::array<Values, 9> &taps, int corner) {
  const int rowParity = corner / 2;
  const int columnParity = corner % 2;
  std::array<Values, 4> sums{};
  for (int tap = 0; tap < 9; ++tap) {
    Values &sum = sums[2 * foldedTap(tap / 3, rowParity) + foldedTap(tap % 3, columnParity)];
    for (size_t i = 0; i < sum.size(); ++i)
      sum[i] += taps[tap][i];
  }

  std::array<Bfp16Block, 4> folded{};
  Values carried{};
  for (int turn = 0; turn < 4; ++turn) {
    // The tap opposite the corner gathers four of the nine, and the one at the corner only one.
    const int tap = corner ^ (3 - turn);
    Values wanted = sums[tap];
    for (size_t i = 0; i < wanted.size(); ++i)
      wanted[i] += carried[i];
    folded[tap] = Bfp16Block::encode(wanted);
    folded[tap].decode(carried);
    for (size_t i = 0; i < wanted.size(); ++i)
      carried[i] = wanted[i] - carried[i];
  }
  return folded;
}

} // namespace

std::vector<Bfp16Block> foldUpsampling(std::span<const Bfp16Block> weights, int64_t blocks) {
  const int64_t outputs = std::ssize(weights) / (9 * blocks);
  std::vector<Bfp16Block> folded(4 * outputs * 4 * blocks);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t block = 0; block < blocks; ++block) {
      std::array<Values, 9> taps{};
      for (int tap = 0; tap < 9; ++tap)
        weights[(output * 9 + tap) * blocks + block].decode(taps[tap]);
      for (int corner = 0; corner < 4; ++corner) {
        const std::array<Bfp16Block, 4> sums = foldCorner(taps, corner);
        for (int tap = 0; tap < 4; ++tap)
          folded[((corner * outputs + output) * 4 + tap) * blocks + block] = sums[tap];
      }
    }
  }
  return folded;
}

} // namespace npuvae::tile
