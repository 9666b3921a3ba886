#include "runtime/cpu/cpu_backend.h"

#include "runtime/cpu/plan.h"
#include "support/error.h"
#include "tests/cpu/processors.h"
#include "tests/support/backend_check.h"
#include "tests/support/op_list_builder.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <thread>

namespace npuvae::test {
namespace {

using ops::TensorId;
using runtime::makeCpuBackend;

constexpr uint32_t kSeeds = seedCount(6);

std::unique_ptr<runtime::Backend> onTwoThreads(const ops::OpList &list) {
  return makeCpuBackend(list, 2);
}

bool roundsWeights(const cpu::Stage &stage) {
  const auto *conv = std::get_if<cpu::AmxStage>(&stage);
  const auto *pack = std::get_if<cpu::PackStage>(&stage);
  return (conv && conv->roundsWeights) ||
         (pack && pack->matrix.isSplit && pack->result.bf16Parts == 1);
}

/// A layer that rounds its weights again is judged as a chain, as it is on the array.
void expectMatchOnEveryTarget(const OpCase &opCase, const Tolerance &tolerance = {}) {
  forEachTarget([&] {
    OpCase judged = opCase;
    const cpu::Plan plan = cpu::makePlan(opCase.list);
    judged.isChain |= std::ranges::any_of(plan.stages, roundsWeights) ||
                      std::ranges::any_of(plan.preparations, roundsWeights);
    EXPECT_TRUE(matchesReference(onTwoThreads, judged, tolerance));
  });
}

/// Winograd's transforms magnify fp32's error, and spread it over a tile: a result whose own
/// products are small shares the error of its larger neighbours.
constexpr Tolerance kWinograd{.sumError = 0x1p-14F};

bool usesWinograd(const ops::OpList &list) {
  return std::ranges::any_of(list.ops, [&](const ops::Op &op) {
    return std::holds_alternative<ops::Conv>(op.params) && ops::geometryOf(list, op).isPlain(3);
  });
}

class CpuOps : public testing::TestWithParam<std::string> {};

TEST_P(CpuOps, MatchTheReferenceOnEveryTarget) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const OpCase opCase = makeOpCase(GetParam(), seed);
    expectMatchOnEveryTarget(opCase, usesWinograd(opCase.list) ? kWinograd : Tolerance{});
  }
}

TEST_P(CpuOps, GiveTheSameBitsOnAnyThreadsAndEveryTime) {
  const OpCase opCase = makeOpCase(GetParam(), kSeeds);
  forEachUnit([&] {
    const std::vector<Bf16> expected = decode(*makeCpuBackend(opCase.list, 1), opCase);
    for (const int threads : {2, 7}) {
      const auto backend = makeCpuBackend(opCase.list, threads);
      EXPECT_EQ(decode(*backend, opCase), expected);
      // Whatever a decode leaves in the buffers must not reach the next one.
      decode(*backend, {opCase.list, std::vector(opCase.input.size(), Bf16::from(NAN))});
      EXPECT_EQ(decode(*backend, opCase), expected);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(, CpuOps, testing::ValuesIn(opCaseKinds()),
                         [](const auto &kind) { return kind.param; });

INSTANTIATE_TEST_SUITE_P(General, CpuOps, testing::ValuesIn(generalOpCaseKinds()),
                         [](const auto &kind) { return kind.param; });

TEST(CpuBackend, ComputesAConvolutionWithEveryChoiceThatTuningCanMake) {
  const UsingUnit unit(amxOrItsEmulation());
  for (const char *kind : {"Conv1x1", "Conv3x3ToBfp16", "DepthwiseConv", "GroupedConv"}) {
    const OpCase opCase = makeOpCase(kind, 1);
    const ops::Op &conv = opCase.list.ops[1];
    std::map<cpu::ConvAlgorithm, std::vector<Bf16>> results;
    for (const auto choice : cpu::candidateChoices(ops::geometryOf(opCase.list, conv))) {
      SCOPED_TRACE(
          fmt::format("{} {} {}", kind, fmt::underlying(choice.algorithm), choice.taskSize));
      const auto make = [&](const ops::OpList &list) {
        return runtime::makeTunedCpuBackend(list, 2, {{conv.output, choice}});
      };
      const std::vector<Bf16> result = decode(*make(opCase.list), opCase);
      const auto [first, isNew] = results.emplace(choice.algorithm, result);
      EXPECT_EQ(result, first->second);
      const bool isWinograd = choice.algorithm == cpu::ConvAlgorithm::Winograd;
      if (isNew)
        EXPECT_TRUE(matchesReference(make, opCase, isWinograd ? kWinograd : Tolerance{}));
    }
    EXPECT_TRUE(results.contains(cpu::ConvAlgorithm::Gather));
  }
}

OpCase makeCase(const Shape &shape,
                const std::function<TensorId(OpListBuilder &, TensorId)> &build) {
  OpListBuilder builder(shape, 1);
  return {builder.finish(build(builder, builder.input())), randomBf16(shape, 2)};
}

TEST(CpuBackend, ConvertsEveryBf16ValueBelow2To111AsTheEncoderDoes) {
  constexpr uint16_t kEnd = Bf16::from(0x1p111F).bits - 1;
  OpCase opCase =
      makeCase({2, kEnd, 4}, [](OpListBuilder &b, TensorId x) { return b.observe(b.convert(x)); });
  opCase.input.clear();
  for (const float sign : {1.0F, -1.0F})
    for (uint16_t bits = 0; bits < kEnd; ++bits)
      for (const float factor : {1.0F, -0.5F, 0.3F, 0.01F})
        opCase.input.push_back(Bf16::from(sign * factor * Bf16{bits}.toFloat()));
  ThreadPool pool(1);
  const reference::FloatTensor expected = reference::interpret(opCase.list, opCase.input, pool)[0];
  forEachTarget([&] {
    EXPECT_EQ(reference::widen(expected.shape, decode(*onTwoThreads(opCase.list), opCase)).values,
              expected.values);
  });
}

TEST(CpuBackend, KeepsANanThroughEveryActivation) {
  std::vector<ops::OpParams> activations = {ops::Softmax{}};
  for (const ops::PointwiseRow &row : ops::kPointwiseTable)
    activations.emplace_back(ops::Pointwise{row.kind, {0.5F, 2}});
  for (const ops::OpParams &params : activations) {
    OpCase opCase = makeCase({1, 1, 5}, [&](OpListBuilder &b, TensorId x) {
      return b.observe(b.unary(params, x, kToBfp16));
    });
    opCase.input[2] = Bf16::from(NAN);
    forEachTarget([&] {
      EXPECT_TRUE(std::isnan(decode(*onTwoThreads(opCase.list), opCase)[2].toFloat()))
          << params.index();
    });
  }
}

TEST(CpuBackend, NormalisesAnImageThatSpansSeveralTasks) {
  OpCase opCase = makeCase({2, 90, 77, 6},
                           [](OpListBuilder &b, TensorId x) { return b.groupNorm(x, 2, false); });
  for (size_t i = 0; i < opCase.input.size(); ++i)
    opCase.input[i] = Bf16::from(opCase.input[i].toFloat() + i * 1e-3F);
  expectMatchOnEveryTarget(opCase);
}

TEST(CpuBackend, ConvolvesAnUpsampledImageWhosePixelsNoLongerRepeat) {
  OpCase opCase = makeCase({1, 9, 7, 12}, [](OpListBuilder &b, TensorId x) {
    const TensorId detail = b.conv(b.convert(b.upsample(x)), 12, 3);
    return b.conv(b.add(detail, b.upsample(x), kToBfp16), 12, 3);
  });
  opCase.isChain = true;
  expectMatchOnEveryTarget(opCase);
}

TEST(CpuBackend, ConvolvesGroupsThatReachIntoTheExtraChannels) {
  const ops::ConvAxis axis{3, 2, 1, 1, 1};
  for (const int64_t outputs : {1, 7})
    expectMatchOnEveryTarget(makeCase({1, 9, 7, 13}, [&](OpListBuilder &b, TensorId x) {
      return b.conv(b.convert(x, 23), {axis, axis, 4, 9, outputs});
    }));
}

TEST(CpuBackend, RunsListsThatResistFusion) {
  OpCase opCase = makeCase({2, 5, 8, 24}, [](OpListBuilder &b, TensorId x) {
    b.conv(b.convert(x), 7, 3); // Nothing reads this.
    TensorId y = b.unary(ops::Pointwise{ops::PointwiseKind::Tanh}, x);
    y = b.conv(b.conv(b.add(y, y, kToBfp16), 20, 1, kToBfp16), 20, 3, kToBfp16);
    y = b.upsample(b.upsample(b.groupNorm(b.groupNorm(b.conv(y, 20, 1), 2, false), 5, true)));
    b.affine(y); // The output has a reader too.
    return y;
  });
  opCase.isChain = true;
  expectMatchOnEveryTarget(opCase);
}

TEST(CpuBackend, NarrowsAWideImageInItsOwnPlace) {
  OpCase opCase = makeCase({1, 60, 70, 32}, [](OpListBuilder &b, TensorId x) {
    return b.residualBlock(b.residualBlock(x, 16, 4), 16, 4);
  });
  opCase.isChain = true;
  forEachUnit([&] {
    EXPECT_TRUE(matchesReference(onTwoThreads, opCase));
    EXPECT_EQ(decode(*makeCpuBackend(opCase.list, 16), opCase),
              decode(*makeCpuBackend(opCase.list, 1), opCase));
  });
}

TEST(CpuBackend, GivesTheSameBitsWithoutRoomForPreparedWeights) {
  for (const char *kind : {"Decoder", "Conv1x1"}) {
    const OpCase opCase = makeOpCase(kind, 0);
    forEachUnit([&] {
      const std::vector<Bf16> expected = decode(*onTwoThreads(opCase.list), opCase);
      const UsingRoom none("0");
      EXPECT_EQ(decode(*onTwoThreads(opCase.list), opCase), expected);
    });
  }
}

TEST(CpuBackend, ReportsRisingProgressOnTheCallingThread) {
  const OpCase opCase = makeOpCase("Decoder", 0);
  const auto backend = makeCpuBackend(opCase.list, 3);
  std::vector<Bf16> output = decode(*backend, opCase);
  std::vector<double> fractions;
  backend->decode(opCase.input, output, [&, caller = std::this_thread::get_id()](double fraction) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    fractions.push_back(fraction);
  });
  ASSERT_GT(fractions.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_GE(fractions.front(), 0);
  EXPECT_EQ(fractions.back(), 1);
}

TEST(CpuBackend, RefusesABufferOfTheWrongSize) {
  OpCase opCase = makeCase({1, 2, 3}, [](OpListBuilder &b, TensorId x) { return b.affine(x); });
  opCase.input.pop_back();
  EXPECT_THAT(
      [&] { decode(*onTwoThreads(opCase.list), opCase); },
      testing::ThrowsMessage<Error>("the decoder's input has 6 values, but the buffer holds 5"));
}

} // namespace
} // namespace npuvae::test
