// What the cycle model charges for the form of a loop and for the banks of its buffers.
#include "npu_kernels/host/kernel_cycles.h"
#include "npu_kernels/host/work_cycles.h"

#include <gtest/gtest.h>

namespace npuvae::test {
namespace {

using namespace core;

constexpr int32_t kRounds = 1000;

/// A round loads from one bank, does three products with a narrowing each, and stores to another.
/// By hand, it takes 7 + 3 * (2 + 4 + 2) + 1 = 32 cycles.
Loop threeProducts(Loop::Form form, int heldVectors, int storeBank = 1) {
  Loop loop{form, kRounds, heldVectors};
  loop.work.loads[0] = loop.work.stores[storeBank] = kRounds;
  loop.work.arithmetic = loop.work.narrowings = loop.work.resultsAwaited = 3 * kRounds;
  return loop;
}

double perRound(const Loop &loop, const timing::Assumptions &assumptions = {}) {
  return cyclesOf(loop, assumptions) / kRounds;
}

TEST(KernelCycles, PipelinesOnlyALoopOfTheRightFormThatFitsTheRegisters) {
  EXPECT_NEAR(perRound(threeProducts(Loop::Pipelined, 4)), 32 * 5.0 / 23, 0.1);
  EXPECT_NEAR(perRound(threeProducts(Loop::Pipelined, 5)), 32, 0.1);
  EXPECT_NEAR(perRound(threeProducts(Loop::Pipelined, 4), timing::kPessimistic), 32, 0.1);
  EXPECT_NEAR(perRound(threeProducts(Loop::Compact, 0)), 32 + 6, 0.1);

  Loop makesAConstant = threeProducts(Loop::Pipelined, 4);
  makesAConstant.work.broadcasts = kRounds;
  EXPECT_NEAR(perRound(makesAConstant), 32, 0.1);
}

TEST(KernelCycles, ChargesForALoadAndAStoreInOneBank) {
  EXPECT_NEAR(perRound(threeProducts(Loop::Pipelined, 0, 0)) -
                  perRound(threeProducts(Loop::Pipelined, 0, 1)),
              23 / (32 * 5.0), 0.01);
}

double cyclesOfCall(Opcode kernel, const std::vector<int32_t> &operands,
                    const timing::Assumptions &assumptions = {}) {
  Step call{{kernel, static_cast<uint8_t>(sizeof(StepHeader) + 4 * operands.size())}};
  std::ranges::copy(operands, call.operands);
  return KernelCycles(assumptions).of(call).cycles;
}

TEST(KernelCycles, StallsTheMatrixKernelWhereItsOperandsShareABank) {
  const auto withWeightsAt = [](int32_t weights) {
    return cyclesOfCall(Opcode::Multiply,
                        {2 * kBankBytes, kBankBytes, weights, 16, 16, 192, 2, 3456, 3, 3, 32});
  };
  EXPECT_NEAR(withWeightsAt(kFirstBufferAddress) / withWeightsAt(kBankBytes + 8192), 0.68, 0.01);
}

TEST(KernelCycles, TheLoopsThatDecodersSpendTimeInArePipelined) {
  constexpr int32_t kPiece = kBankBytes, kOther = 2 * kBankBytes;
  for (const auto &[kernel, operands] : std::vector<std::pair<Opcode, std::vector<int32_t>>>{
           {Opcode::Silu, {kPiece, kOther}},
           {Opcode::Exponentiate, {kPiece, kPiece, kOther}},
           {Opcode::GatherMoments, {kOther, kPiece, kAllPixels}},
           {Opcode::Narrow, {kPiece, kPiece}},
           {Opcode::ToBricks, {kPiece}}})
    EXPECT_LT(cyclesOfCall(kernel, operands),
              0.8 * cyclesOfCall(kernel, operands, timing::kPessimistic));
}

} // namespace
} // namespace npuvae::test
