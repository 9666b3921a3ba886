// Programs so plain that the reported limits give their time by hand.
#include "tests/cycle_model/design.h"

#include <gtest/gtest.h>

namespace npuvae::test {
namespace {

using namespace device;

constexpr int64_t kBytes = 16 << 20;

/// Each column reads, and may write back what it has read.
double gigabytesPerSecond(const Descriptor &descriptor, int columns, bool writesBack = false) {
  Design design;
  for (int column = 0; column < columns; ++column) {
    const Channel read{{column, kShimRow}, Direction::MM2S, 0};
    const Channel write{{column, kShimRow}, Direction::S2MM, 0};
    const Channel in{{column, kMemtileRow}, Direction::S2MM, 0};
    const Channel out{{column, kMemtileRow}, Direction::MM2S, 0};
    design.route(read, {in});
    design.queue(read, descriptor);
    if (writesBack) {
      design.route(out, {write});
      design.startRings({in}, out, 64 << 10);
      design.queue(write, descriptor);
    } else {
      design.startEndless(in);
    }
  }
  const sim::Activity activity = design.model();
  EXPECT_EQ(activity.bytesRead, columns * kBytes);
  EXPECT_EQ(activity.bytesWritten, writesBack ? columns * kBytes : 0);
  return static_cast<double>(activity.dramBytes()) / (activity.milliseconds() - 0.09) / 1e6;
}

/// Never faster than reported, and at most a tenth slower.
void expectJustBelow(double modelled, double reported) {
  EXPECT_LE(modelled, reported);
  EXPECT_GT(modelled, 0.9 * reported);
}

TEST(CycleModel, KeepsToTheReportedDramRates) {
  expectJustBelow(gigabytesPerSecond(linear(kBytes), 1), 13.8);
  expectJustBelow(gigabytesPerSecond(linear(kBytes), kColumns), 57);
  expectJustBelow(gigabytesPerSecond(linear(kBytes), kColumns, true), 76);
}

TEST(CycleModel, SlowsDownOnShortRuns) {
  for (const auto &[run, reported] : {std::pair{128, 15.0}, {256, 15.0}, {512, 31.0}})
    expectJustBelow(gigabytesPerSecond(runsOf(run, 4096, kBytes / run), kColumns), reported);
}

double cyclesPerCall(const std::function<void(Script &)> &call,
                     const sim::TimingOptions &options = {}) {
  constexpr int kCalls = 1000;
  Script script({});
  script.repeat(kCalls, [&] { call(script); });
  Design design;
  design.startCore({0, kFirstCoreRow}, script);
  const sim::Activity activity = design.model(options);
  return (activity.matrixCycles + activity.vectorCycles) / kCalls;
}

double teraflopsOfMultiply(int32_t blocks, int32_t taps, const sim::TimingOptions &options = {}) {
  const double cycles = cyclesPerCall(
      [&](Script &script) {
        const int32_t at = script.spareAddress();
        script.add(core::Opcode::Multiply, {at, 2 * core::kBankBytes + 4096, at, 16, 16, 192,
                                            blocks, 3456, taps, taps, 32});
      },
      options);
  return 32 * 2.0 * (16 * 16 * 32 * 8 * blocks * taps * taps) * 1.8e9 / cycles / 1e12;
}

TEST(CycleModel, HoldsTheMatrixKernelToTheReportedRates) {
  expectJustBelow(teraflopsOfMultiply(8, 3), 24.6);
  expectJustBelow(teraflopsOfMultiply(8, 3, {.assumptions = {17.6}}), 17.6);
  // With four taps, 16 products wait for two streams to open, in 28 cycles each, and for 16 stores.
  EXPECT_LT(teraflopsOfMultiply(4, 1), 32 * 2 * 512 * 1.8e9 / ((2 * 28 + 16) / 16.0) / 1e12);
}

TEST(CycleModel, MakesOurSiluNoFasterThanTheReportedOne) {
  const double cycles = cyclesPerCall(
      [](Script &script) { script.add(core::Opcode::Silu, {script.spareAddress(), 0}); });
  EXPECT_GE(cycles / (core::kPiecePixels * core::kPlaneChannels), 0.8);
}

} // namespace
} // namespace npuvae::test
