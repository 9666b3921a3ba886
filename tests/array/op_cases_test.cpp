// Every op, compiled to instruction streams and simulated, against the plain references.
#include "tests/array/simulated.h"

namespace npuvae {
namespace {

using compiler::Fusion;

constexpr uint32_t kSeeds = test::seedCount(6);

/// A scale is two BF16 values, so 16 bits. The polynomials are good to 2 ulps, and GroupNorm's
/// result is rounded before the SiLU. A pixel's factor is one Newton step from 8 bits.
constexpr test::Tolerance kKernelErrors{.scaleError = 0x1p-16F,
                                        .siluUlps = 2,
                                        .tanhUlps = 2,
                                        .softmaxUlps = 2,
                                        .groupNormUlps = 0.5F,
                                        .activationUlps = 2,
                                        .inverseRootError = 0x1p-14F};

class SimulatedOp : public testing::TestWithParam<std::string> {
protected:
  static void expectRightResults(Fusion fusion) {
    for (uint32_t seed = 0; seed < kSeeds; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      test::OpCase opCase = test::makeOpCase(GetParam(), seed);
      const test::BackendFactory simulator = test::simulatorWith(fusion);
      if (fusion == Fusion::Full && GetParam().starts_with("UpsampleThenConv")) {
        // Folding rounds the weights again. That is about as large as this short chain's only
        // other BFP16 rounding, of its input, and the reference does not have it.
        opCase.isChain = true;
        EXPECT_TRUE(test::matchesReference(simulator, opCase, kKernelErrors, 2));
      } else {
        EXPECT_TRUE(test::matchesReference(simulator, opCase, kKernelErrors));
      }
    }
  }
};

TEST_P(SimulatedOp, MatchesTheReferenceOpByOp) {
  expectRightResults(Fusion::None);
}

TEST_P(SimulatedOp, MatchesTheReferenceFused) {
  expectRightResults(Fusion::Full);
}

INSTANTIATE_TEST_SUITE_P(All, SimulatedOp, testing::ValuesIn(test::opCaseKinds()),
                         [](const auto &kind) { return kind.param; });

INSTANTIATE_TEST_SUITE_P(General, SimulatedOp, testing::ValuesIn(test::generalOpCaseKinds()),
                         [](const auto &kind) { return kind.param; });

} // namespace
} // namespace npuvae
