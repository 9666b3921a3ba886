// Programs that the compiler does not write, aimed at each of the model's shortcuts.
#include "tests/cycle_model/design.h"
#include "tests/cycle_model/every_event.h"
#include "tests/support/throws_error.h"

namespace npuvae::test {
namespace {

using namespace device;
using enum Direction;
using enum core::Fifo;
using core::kPieceBytes;
using core::Opcode;

constexpr Tile kShim{0, kShimRow};
constexpr Tile kCore{0, kFirstCoreRow};

void expectSameAsEveryEvent(Design &design) {
  const device::DeviceProgram program = design.finish();
  const sim::TimingOptions options{.routes = design.routes()};
  expectSameFigures(sim::modelTiming(program, options).total, followEveryEvent(program, options));
}

/// A core that sends so many pieces, each after some work. Nothing takes them yet.
Design producerOf(int pieces, int slots = 2) {
  Script script({0, 0, kPieceBytes}, slots);
  script.repeat(pieces, [&] {
    script.with(Results, [&] {
      script.repeat(10, [&] { script.add(Opcode::Silu, {script.slotOf(Results), 0}); });
    });
  });
  Design design;
  design.route({kCore, MM2S, 0}, {{kShim, S2MM, 0}});
  design.startCore(kCore, script);
  return design;
}

TEST(Shortcuts, ACoreMayBeManySlotsAhead) {
  Design design = producerOf(50, 20);
  for (const int pieces : {1, 1, 48})
    design.queue({kShim, S2MM, 0}, linear(pieces * kPieceBytes));
  // This outlasts the core, and starts when the first piece has arrived.
  const Channel sink{{0, kMemtileRow}, S2MM, 0};
  design.route({kShim, MM2S, 0}, {sink});
  design.startEndless(sink);
  design.queue({kShim, MM2S, 0}, linear(64 << 20));
  expectSameAsEveryEvent(design);
}

TEST(Shortcuts, TheFirmwareSeesARingsLockWhenItChanges) {
  constexpr int kPieces = 6;
  Design design = producerOf(kPieces, kPieces);
  design.append(MaskPoll{kCore.lockRegister(core::dmaLock(Results)), 3, kMaxLockValue});
  design.queue({kShim, S2MM, 0}, linear(kPieces * kPieceBytes));
  expectSameAsEveryEvent(design);
}

TEST(Shortcuts, ADmaMayWaitForALocksExactValue) {
  Script script({});
  script.repeat(3, [&] {
    script.repeat(50, [&] { script.add(Opcode::Silu, {script.spareAddress(), 0}); });
    script.add(Opcode::Give, {static_cast<int32_t>(Results)});
  });
  Design design;
  design.route({kCore, MM2S, 0}, {{kShim, S2MM, 0}});
  design.describe(kCore, 0,
                  {.length = kPieceBytes / kWordBytes,
                   .acquires = true,
                   .acquireLock = core::dmaLock(Results),
                   .acquireValue = 2});
  design.push({kCore, MM2S, 0}, {0});
  design.startCore(kCore, script);
  design.queue({kShim, S2MM, 0}, linear(kPieceBytes));
  expectSameAsEveryEvent(design);
}

TEST(Shortcuts, ADeadlockNamesTheLockThatTheCoreWaitsFor) {
  Script script({0, kPieceBytes, 0});
  script.repeat(5, [&] { script.with(Weights, [] {}); });
  Design design;
  design.route({kShim, MM2S, 1}, {{kCore, S2MM, 1}});
  design.startCore(kCore, script);
  design.queue({kShim, MM2S, 1}, linear(3 * kPieceBytes + 40));
  EXPECT_THAT([&] { design.model(); },
              throwsError("deadlock", "core (0,2) waits for lock 2", "502 more words",
                          "shim (0,0) MM2S 1 has no task"));
}

Design alone(const Script &script) {
  Design design;
  design.startCore(kCore, script);
  return design;
}

TEST(Shortcuts, ALoopIsNotRecalledIfItWritesOutsideItself) {
  // The inner loop sets the size of the fill after it, and the outer one then takes that back.
  Script script({});
  ScriptWriter &steps = script.steps();
  int32_t inner = 0;
  script.repeat(6, [&] {
    script.repeat(2, [&] { inner = steps.add(Opcode::MultiplyAdd, {0, 0, 4096, 0}); });
    const int32_t fill = steps.add(Opcode::Fill, {script.spareAddress(), 1024, 0});
    steps.feed(inner, ScriptWriter::operandOf(fill, 1));
    steps.feed(steps.add(Opcode::MultiplyAdd, {0, 0, 1024, 0}), ScriptWriter::operandOf(fill, 1));
  });
  Design design = alone(script);
  expectSameAsEveryEvent(design);
}

TEST(Shortcuts, GivingTooOftenOverflowsTheLock) {
  Script script({});
  script.repeat(kMaxLockValue + 1, [&] { script.add(Opcode::Give, {0}); });
  EXPECT_THAT([&] { alone(script).model(); }, throwsError("lock overflow", "core (0,2)"));
}

TEST(Shortcuts, AScriptWithoutEndIsRefused) {
  const auto modelling = [](bool takes) {
    Script script({});
    const std::function<void(int)> nest = [&](int depth) {
      if (depth > 0)
        script.repeat(1000, [&] { nest(depth - 1); });
      else if (takes)
        script.with(Activations, [] {});
    };
    nest(4);
    return [script] { alone(script).model(); };
  };
  EXPECT_THAT(modelling(false), throwsError("watchdog", "without waiting"));
  EXPECT_THAT(modelling(true), throwsError("watchdog", "no run has time"));
}

TEST(Shortcuts, WorkUnderWayAtALayersStartIsSplitThere) {
  constexpr int kPieces = 400;
  Design design = producerOf(kPieces);
  for (int task = 0; task < 3; ++task)
    design.queue({kShim, S2MM, 0}, linear(kPieces / 4 * kPieceBytes));
  // The first of the four tasks has been waited for.
  const int64_t mark = design.bytesSoFar();
  design.queue({kShim, S2MM, 0}, linear(kPieces / 4 * kPieceBytes));
  device::DeviceProgram program = design.finish();
  program.layerMap.layers = {{.firstByte = 0}, {.firstByte = mark}};
  const sim::Timing timing = sim::modelTiming(program, {.routes = design.routes()});
  const double piecesBefore =
      kPieces * timing.layers.at(0).vectorCycles / timing.total.vectorCycles;
  EXPECT_GE(piecesBefore, kPieces / 4.0);
  EXPECT_LE(piecesBefore, kPieces / 4.0 + 2.001);
}

} // namespace
} // namespace npuvae::test
