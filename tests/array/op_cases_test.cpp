// Every op, compiled to instruction streams and simulated, against the plain references.
#include "compiler/compile.h"
#include "runtime/sim/sim_backend.h"
#include "tests/support/backend_check.h"

namespace npuvae {
namespace {

using compiler::Fusion;

constexpr uint32_t kSeeds = 6;

/// A scale is two BF16 values, so 16 bits. The polynomials are good to 2 ulps, and GroupNorm's
/// result is rounded before the SiLU.
constexpr test::Tolerance kKernelErrors{
    .scaleError = 0x1p-16F, .siluUlps = 2, .tanhUlps = 2, .softmaxUlps = 2, .groupNormUlps = 0.5F};

test::BackendFactory simulatorWith(Fusion fusion) {
  return [fusion](const ops::OpList &list) {
    compiler::CompiledModel compiled = compiler::compileOpList(list, {.fusion = fusion});
    if (!compiled.deviceProgram)
      throw std::runtime_error(compiled.whyNoDeviceProgram);
    return runtime::makeSimBackend(std::move(*compiled.deviceProgram), compiled.input.shape,
                                   compiled.output.shape, 2);
  };
}

class SimulatedOp : public testing::TestWithParam<std::string> {
protected:
  static void expectRightResults(Fusion fusion) {
    for (uint32_t seed = 0; seed < kSeeds; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      test::OpCase opCase = test::makeOpCase(GetParam(), seed);
      // Folding rounds the weights again, which counts as one more op's rounding.
      opCase.isChain |= fusion == Fusion::Full && GetParam().starts_with("UpsampleThenConv");
      EXPECT_TRUE(test::matchesReference(simulatorWith(fusion), opCase, kKernelErrors));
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

} // namespace
} // namespace npuvae
