// Interval arithmetic over an op list. An op's error widens an interval before the rounding, and
// the rounding narrows it again: most results have one right value, so a wrong rounding shows.
#pragma once

#include "ops/interpreter.h"

namespace npuvae::test {

/// How far a back end's ops may be from the exact result, before that is rounded to BF16. The
/// defaults allow for fp32 arithmetic only. An ulp is BF16's, at the exact result.
struct Tolerance {
  /// For a sum of products, as a fraction of the sum of their magnitudes.
  float sumError = 0x1p-20F;
  /// The relative error of the scale that Affine or GroupNorm multiplies by.
  float scaleError = 0;
  float siluUlps = 0;
  float tanhUlps = 0;
  float softmaxUlps = 0;
  /// Before the SiLU, if any. Rounding to BF16 there takes 0.5.
  float groupNormUlps = 0;
  /// Added for SiLU, tanh and softmax, whose tails may be flushed to zero.
  float underflow = 0x1p-100F;
  /// For the other pointwise ops.
  float activationUlps = 0;
  /// The relative error of the factor that a PixelNorm multiplies by.
  float inverseRootError = 0;
};

struct Bounds {
  reference::FloatTensor low;
  reference::FloatTensor high;
};

/// Bounds each value of the list's output. Throws if a GroupNorm, a softmax or a pointwise op that
/// may fall has an input that is itself uncertain.
Bounds boundOutput(const ops::OpList &list, std::span<const Bf16> input, const Tolerance &tolerance,
                   ThreadPool &pool);

} // namespace npuvae::test
