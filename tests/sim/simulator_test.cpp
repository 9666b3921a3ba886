// Streams written for the test, with no compiler and no op list anywhere.
#include "device/script_place.h"
#include "device/script_writer.h"
#include "runtime/sim/simulator.h"

#include "device/stream_builder.h"
#include "support/bf16.h"
#include "tests/support/throws_error.h"

#include <cstring>

namespace npuvae::test {
namespace {

using namespace device;
using overlay::Argument;
using overlay::kActivations;
using overlay::kWeights;
using testing::ElementsAre;

constexpr Tile kShim{0, kShimRow}, kMemtile{0, kMemtileRow}, kCore{0, kFirstCoreRow};
constexpr overlay::Path kResults = overlay::resultPath(0);
/// What a memtile's descriptors call its own first word and first lock.
constexpr int64_t kOwnWord = 0x80000 / 4, kOwnLock = 64;
/// A descriptor that the channel for activations can reach.
constexpr int kFillId = 25;

Descriptor taking(int64_t lock, Descriptor descriptor) {
  descriptor.acquires = true;
  descriptor.acquireLock = lock;
  descriptor.acquireValue = -1;
  return descriptor;
}

Descriptor giving(int64_t lock, Descriptor descriptor) {
  descriptor.releaseLock = lock;
  descriptor.releaseValue = 1;
  return descriptor;
}

class Simulation : public testing::Test {
protected:
  void run() {
    const auto bytesOf = [](auto &words) { return std::as_writable_bytes(std::span(words)); };
    sim::Simulator simulator(core::KernelSet::Attention,
                             {bytesOf(input), bytesOf(output), {}, bytesOf(weights)}, 2);
    if (runBefore)
      simulator.run(runBefore->finish());
    const std::vector<std::byte> bytes = stream.finish();
    TransactionWriter kept;
    for (TransactionReader reader(bytes); !reader.atEnd();)
      if (const Instruction next = reader.next();
          !std::holds_alternative<Write>(next) || std::get<Write>(next).address != unwritten)
        kept.append(next);
    simulator.run(kept.finish());
  }

  template <typename... Parts>
  void expectError(const Parts &...parts) {
    EXPECT_THAT([this] { run(); }, throwsError(parts...));
  }

  StreamBuilder stream;
  std::optional<StreamBuilder> runBefore;
  /// Plain writes to this register are left out of the stream.
  uint32_t unwritten = 0;
  std::vector<uint32_t> input, output, weights;
};

/// Twelve words go from DRAM into a memtile and back. Each test changes one thing.
class RoundTrip : public Simulation {
protected:
  RoundTrip() {
    input = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    output.assign(12, 99);
  }

  void startTasks() {
    stream.setLock(kMemtile, 0, freeBuffers);
    stream.setLock(kMemtile, 1, filledBuffers);
    stream.start(kActivations.memtileIn.on(kMemtile), kFillId, fill, runs);
    stream.start(kResults.memtileOut.on(kMemtile), 24, drain, runs);
    stream.startOnHost(kActivations.shim.on(kShim), 0, fetch, Argument::Input);
    stream.startOnHost(kResults.shim.on(kShim), 1, store, Argument::Output, storeOffset);
  }

  void writeStream() {
    startTasks();
    stream.await(kResults.shim.on(kShim));
    stream.await(kActivations.shim.on(kShim));
  }

  uint32_t freeBuffers = 1, filledBuffers = 0, storeOffset = 0;
  int runs = 1;
  Descriptor fetch{.length = 12}, store{.length = 12};
  Descriptor fill = taking(kOwnLock, giving(kOwnLock + 1, {.address = kOwnWord, .length = 12}));
  Descriptor drain = taking(kOwnLock + 1, giving(kOwnLock, {.address = kOwnWord, .length = 12}));
};

TEST_F(RoundTrip, CopiesTheWords) {
  writeStream();
  run();
  EXPECT_EQ(output, input);
}

TEST_F(RoundTrip, WalksFourDimensions) {
  drain.dimensions = {{{2, 4}, {2, 1}, {2, 2}, {0, 7}}};
  writeStream();
  run();
  EXPECT_THAT(output, ElementsAre(0, 4, 1, 5, 2, 6, 3, 7, 7, 11, 8, 0xFFFFFFFF));
}

TEST_F(RoundTrip, StepsTheIterationOnEveryRunAndWrapsIt) {
  runs = 3;
  fill.length = drain.length = 4;
  drain.iteration = {.wrap = 2, .step = 100};
  writeStream();
  run();
  constexpr uint32_t kUnwritten = 0xFFFFFFFF;
  EXPECT_THAT(output, ElementsAre(0, 1, 2, 3, kUnwritten, kUnwritten, kUnwritten, kUnwritten, 8, 9,
                                  10, 11));
}

TEST_F(RoundTrip, ALockThatStartsTooLowIsADeadlockThatSaysWhoWaitsForWhat) {
  freeBuffers = 0;
  writeStream();
  expectError("deadlock:", "waits for a token from shim (0,0) S2MM 0\n"
                           "  shim (0,0) S2MM 0 waits for memtile (0,1) MM2S 3 to send 12 more "
                           "words\n"
                           "  memtile (0,1) MM2S 3 at descriptor 24 waits for lock 1 of memtile "
                           "(0,1) to reach 1 from 0\n"
                           "  memtile (0,1) S2MM 1 at descriptor 25 waits for lock 0 of memtile "
                           "(0,1) to reach 1 from 0");
}

TEST_F(RoundTrip, ALockThatStartsTooHighOverwritesUnreadData) {
  runs = 2;
  freeBuffers = 2;
  fill.length = drain.length = 6;
  writeStream();
  run();
  EXPECT_THAT(output, ElementsAre(6, 7, 8, 9, 10, 11, 6, 7, 8, 9, 10, 11));
}

TEST_F(RoundTrip, ALockThatPromisesTooMuchShowsAtTheEnd) {
  filledBuffers = 1;
  writeStream();
  expectError("stranded data: memtile (0,1) MM2S 3 has ended while lock 1 says");
}

TEST_F(RoundTrip, ALockCountsOnlyTo63) {
  filledBuffers = 63;
  drain.acquires = false;
  writeStream();
  expectError("lock overflow", "to 64");
}

TEST_F(RoundTrip, AShortFetchIsADeadlock) {
  fetch.length = 11;
  writeStream();
  expectError("deadlock:", "to send 1 more words", "shim (0,0) MM2S 0 has no task");
}

TEST_F(RoundTrip, AShortStoreStrandsData) {
  store.length = 11;
  writeStream();
  expectError("stranded data: memtile (0,1) MM2S 3 still has 1 words");
}

TEST_F(RoundTrip, AStorePastItsHostBufferIsOutOfBounds) {
  storeOffset = 4;
  writeStream();
  expectError("out of bounds: descriptor 1 of shim (0,0) S2MM 0", "4 to 52 of the output");
}

TEST_F(RoundTrip, AStepPastTheMemtileIsOutOfBounds) {
  fill.dimensions[0].step = 1 << 14;
  writeStream();
  expectError("out of bounds: descriptor 25 of memtile (0,1) S2MM 1");
}

TEST_F(RoundTrip, ANeighboursLockIsOutOfBounds) {
  fill.acquireLock = 0;
  writeStream();
  expectError("out of bounds", "uses lock 0, but its own are 64 to 127");
}

TEST_F(RoundTrip, ADescriptorMayNotChangeUnderItsTask) {
  startTasks();
  stream.describe(kShim, 0, fetch);
  expectError("race: descriptor 0 is rewritten while shim (0,0) MM2S 0 has a task");
}

TEST_F(RoundTrip, AStreamMustWaitForItsTasks) {
  startTasks();
  expectError("unfinished run", "has a task");
}

TEST_F(RoundTrip, AStreamMustTakeEveryToken) {
  startTasks();
  stream.await(kResults.shim.on(kShim));
  expectError("unfinished run: nothing waits for a token from shim (0,0) MM2S 0");
}

TEST_F(RoundTrip, ALockMustBeSetInThisRunEvenToZero) {
  runBefore.emplace().setLock(kMemtile, 1, 0);
  unwritten = kMemtile.lockRegister(1);
  writeStream();
  expectError("unset register: this run has not set lock 1 of memtile (0,1)");
}

TEST_F(RoundTrip, AShimsControlMustBeWrittenInThisRun) {
  runBefore.emplace();
  unwritten = kResults.shim.on(kShim).controlRegister();
  writeStream();
  expectError("unset register", "control bits 0x3ff1e of shim (0,0) S2MM 0");
}

TEST_F(RoundTrip, ATokenNeedsTheControllerIdThatTheOverlayRoutes) {
  stream.append(MaskWrite{kResults.shim.on(kShim).controlRegister(), 0, 0x1F00});
  writeStream();
  expectError("routes tokens with controller id 15, but shim (0,0) S2MM 0 has 0");
}

TEST_F(RoundTrip, EvenAChannelWithoutARouteMustBeReset) {
  unwritten = Channel{kMemtile, Direction::MM2S, 5}.controlRegister();
  writeStream();
  expectError("has not reset memtile (0,1) MM2S 5, which may still have another program's task");
}

TEST_F(Simulation, AQueueHoldsFourTasks) {
  stream.describe(kMemtile, kFillId, {.address = kOwnWord, .length = 1});
  for (int task = 0; task < 4; ++task)
    stream.push(kActivations.memtileIn.on(kMemtile), {kFillId});
  EXPECT_NO_THROW(run());
  stream.push(kActivations.memtileIn.on(kMemtile), {kFillId});
  expectError("queue overflow: memtile (0,1) S2MM 1 already holds 4 tasks",
              fmt::format("at byte {}", 160 + 24 * preamble().size()).c_str());
}

TEST_F(Simulation, AnOddMemtileChannelCannotReachTheLowerDescriptors) {
  stream.start(kResults.memtileOut.on(kMemtile), 23, {.address = kOwnWord, .length = 1});
  expectError("memtile (0,1) MM2S 3 cannot use descriptor 23");
}

TEST_F(Simulation, ADescriptorMustBeWrittenBeforeItRuns) {
  stream.push(kActivations.shim.on(kShim), {5});
  expectError("unset register", "descriptor 5 of shim (0,0)");
}

TEST_F(Simulation, ADescriptorMustBeValid) {
  stream.start(kActivations.shim.on(kShim), 5, {.length = 1, .valid = false});
  expectError("bad descriptor: number 5 of shim (0,0)", "valid bit");
}

TEST_F(Simulation, NoDescriptorLastsFromTheRunBefore) {
  runBefore.emplace().describe(kMemtile, kFillId, {.address = kOwnWord, .length = 1});
  stream.push(kActivations.memtileIn.on(kMemtile), {kFillId});
  expectError("unset register", "descriptor 25 of memtile (0,1)");
}

TEST_F(Simulation, ACoresDescriptorMayNotIterate) {
  stream.start(kActivations.core.on(kCore), 0,
               {.address = 4096, .length = 1, .iteration = {2, 1}, .hasNext = true});
  expectError("unproven: descriptor 0 of core (0,2) iterates");
}

TEST_F(Simulation, ALocksValueMayNotBePolled) {
  stream.append(MaskPoll{kCore.lockRegister(core::kScriptLock), 0, kMaxLockValue});
  expectError("unproven: the value of lock 6 of core (0,2) is read");
}

TEST_F(Simulation, ALockRequestWaitsForExactlyItsValue) {
  // AMD's streams ask this address for a 1 in lock 1 of memtile (3,1).
  EXPECT_EQ(waitForLock({3, kMemtileRow}, 1, 1), (MaskPoll{0x61D0604, 1, 1}));
  stream.setLock(kMemtile, 1, 2);
  stream.awaitLock(kMemtile, 1, 2);
  EXPECT_NO_THROW(run());
  stream.awaitLock(kMemtile, 1, 1);
  expectError("deadlock:", "lock 1 of memtile (0,1) to reach 1 from 2");
}

TEST_F(Simulation, ALockMayNotBeSetUnderAChainThatLoops) {
  stream.setLock(kMemtile, 0, 0);
  stream.start(
      kActivations.memtileIn.on(kMemtile), kFillId,
      taking(kOwnLock, {.address = kOwnWord, .length = 1, .hasNext = true, .next = kFillId}));
  stream.setLock(kMemtile, 1, 1);
  EXPECT_NO_THROW(run());
  stream.setLock(kMemtile, 0, 1);
  expectError("race: lock 0 is set while memtile (0,1) S2MM 1 counts with it");
}

TEST_F(Simulation, AShimDescriptorMustBePatched) {
  stream.start(kActivations.shim.on(kShim), 0, {.length = 1});
  stream.await(kActivations.shim.on(kShim));
  expectError("out of bounds", "no host buffer");
}

TEST_F(Simulation, ChainsThatFeedEachOtherForeverMeetTheWatchdog) {
  stream.start(kResults.core.on(kCore), 0, {.length = 4096, .hasNext = true});
  stream.start(kResults.memtileIn.on(kMemtile), 0,
               {.address = kOwnWord, .length = 4096, .hasNext = true});
  stream.await(kResults.shim.on(kShim));
  expectError("watchdog: core (0,2) MM2S 0 keeps sending");
}

/// One core scales and shifts a piece by a table from the weights.
class OneCoreProgram : public Simulation {
protected:
  using Opcode = core::Opcode;
  using Fifo = core::Fifo;

  static constexpr int kPiece = 0x4000, kTable = 0x5000, kResult = 0x6000;
  static constexpr int kPieceWords = core::kPieceBytes / 4;
  static constexpr int kTableWords = sizeof(core::AffineTable) / 4;

  void writeOneStep(Opcode opcode, const std::vector<int32_t> &operands) {
    ScriptWriter writer;
    writer.add(opcode, operands);
    script = writer.words({});
  }

  void startScript() {
    stream.append(BlockWrite{kCore.address(core::kScriptAddress), script});
    stream.setLock(kCore, core::kScriptLock, core::kScriptReady);
    stream.awaitLock(kCore, core::kScriptLock, core::kScriptDone);
  }

  /// Passes words through the memtile, under the lock and descriptors of this number.
  void relay(const overlay::Path &path, int number, int words) {
    const Descriptor buffer{.address = kOwnWord + number * kPieceWords, .length = words};
    const Channel in = path.memtileIn.on(kMemtile), out = path.memtileOut.on(kMemtile);
    stream.setLock(kMemtile, number, 0);
    stream.start(in, in.firstDescriptor() + 2 * number, giving(kOwnLock + number, buffer));
    stream.start(out, out.firstDescriptor() + 2 * number + 1, taking(kOwnLock + number, buffer));
  }

  void writeStream() {
    relay(kActivations, 0, kPieceWords);
    relay(kWeights, 1, kTableWords);
    relay(kResults, 2, kPieceWords);
    // A broadcast moves only when all of its cores listen.
    for (int row = kFirstCoreRow; row < kRows; ++row)
      stream.start(kActivations.core.on({0, row}), 0,
                   giving(coreLock(Fifo::Activations), {kPiece / 4, kPieceWords}));
    for (int column = 0; column < listeningColumns; ++column)
      stream.start(kWeights.core.on({column, kFirstCoreRow}), 1,
                   giving(coreLock(Fifo::Weights), {kTable / 4, kTableWords}));
    stream.start(kResults.core.on(kCore), 2,
                 taking(dmaLock(Fifo::Results), {kResult / 4, kPieceWords}));
    stream.setLock(kCore, coreLock(Fifo::Results), 1);

    stream.startOnHost(kActivations.shim.on(kShim), 0, {.length = kPieceWords}, Argument::Input);
    stream.startOnHost(kWeights.shim.on(kShim), 1, {.length = kTableWords}, Argument::Weights);
    stream.startOnHost(kResults.shim.on(kShim), 2, {.length = kPieceWords}, Argument::Output);

    // Encoded by hand. The steps start at 0x7E8, and 0x7E4 takes the results that nothing uses.
    const auto header = [](Opcode opcode, uint32_t bytes, uint32_t use) {
      return static_cast<uint32_t>(opcode) | bytes << 8 | use << 16;
    };
    constexpr uint32_t kUnused = 0x07E407E4;
    const std::vector<uint32_t> steps[] = {
        {header(Opcode::Take, 16, 0x824), kUnused, 0, 0},
        {header(Opcode::Take, 16, 0x838), kUnused, 1, 0},
        {header(Opcode::Take, 16, 0x820), 0x083407E4, 2, 0},
        {header(Opcode::Copy, 20, 0x7E4), kUnused, 0, 0, core::kPieceBytes},
        {header(Opcode::Affine, 16, 0x7E4), kUnused, 0, 0},
        {header(Opcode::Give, 12, 0x7E4), kUnused, 2},
        {header(Opcode::Halt, 8, 0x7E4), kUnused}};
    for (const std::vector<uint32_t> &step : steps)
      script.insert(script.end(), step.begin(), step.end());
    startScript();
    for (const overlay::Path &path : {kActivations, kWeights, kResults})
      stream.await(path.shim.on(kShim));
  }

  OneCoreProgram() {
    input.resize(kPieceWords);
    output.resize(kPieceWords);
    weights.resize(kTableWords);
  }

  int listeningColumns = kColumns;
  /// Starts as the header: three rings of one slot each, and the discarded result.
  std::vector<uint32_t> script = {kPiece, 0, 1, kTable, 0, 1, kResult, 0, 1, 0};
};

TEST_F(OneCoreProgram, ComputesFromAStreamPackedWeightsAndAnInputAlone) {
  core::AffineTable table{};
  std::array<Bf16, 1024> pixels{}, expected{};
  for (int channel = 0; channel < 32; ++channel) {
    table.scaleHigh[channel] = Bf16::from(channel % 7).bits;
    table.shift[channel] = -channel;
    for (int pixel = 0; pixel < 32; ++pixel) {
      pixels[32 * pixel + channel] = Bf16::from(pixel);
      expected[32 * pixel + channel] = Bf16::from(pixel * (channel % 7) - channel);
    }
  }
  std::memcpy(weights.data(), &table, sizeof(table));
  std::memcpy(input.data(), &pixels, sizeof(pixels));
  writeStream();
  run();
  EXPECT_THAT(output, testing::ElementsAreArray(
                          std::bit_cast<std::array<uint32_t, kPieceWords>>(expected)));
}

TEST_F(OneCoreProgram, OneDeafCoreStallsABroadcast) {
  listeningColumns = 7;
  writeStream();
  expectError("deadlock:", "core (0,2) waits for lock 2", "core (7,2) S2MM 1 has no task");
}

TEST_F(OneCoreProgram, AnEndlessScriptMeetsTheWatchdog) {
  writeOneStep(Opcode::SkipUnlessBelow, {0, core::kFirstStepAddress, 0});
  startScript();
  expectError("watchdog: the script runs", "on core (0,2)");
}

TEST_F(OneCoreProgram, ALockThatTheLastRunLeftRaisedCannotBeCountedOn) {
  runBefore.emplace().setLock(kCore, coreLock(Fifo::Results), 1);
  writeOneStep(Opcode::Take, {static_cast<int32_t>(Fifo::Results), 0});
  startScript();
  expectError("core (0,2) waits for lock 4 of core (0,2), which this run has not set");
}

TEST_F(OneCoreProgram, OnlyTheRoomThatAScriptLeavesMayBeWrittenWhileItRuns) {
  ScriptWriter writer;
  writer.add(Opcode::MultiplyAdd, {0, 0, 0, 0});
  writer.add(Opcode::MultiplyAdd, {0, 0, 0, 0});
  writer.add(Opcode::Halt);
  const std::vector<uint32_t> words = writer.words({});
  const PlacedScript near = placeNear(words), far = placeFar(words).value_or(near);
  const auto writeUnder = [&](const PlacedScript &running, int32_t address) {
    stream = {};
    stream.append(BlockWrite{kCore.address(core::kScriptAddress), running.entry});
    stream.append(BlockWrite{kCore.address(running.restAddress), running.rest});
    stream.setLock(kCore, core::kScriptLock, core::kScriptReady);
    stream.append(Write{kCore.address(address), 0});
    stream.awaitLock(kCore, core::kScriptLock, core::kScriptDone);
  };
  const int32_t nearEnd = core::kScriptAddress + 4 * std::ssize(words);
  for (const auto &[running, free, used] :
       {std::tuple(near, nearEnd, nearEnd - 4),
        {near, core::kFirstBufferAddress - 4, core::kFirstBufferAddress},
        {far, far.restAddress - 4, far.restAddress},
        {far, kScriptEntryEnd, kScriptEntryEnd - 4}}) {
    writeUnder(running, free);
    EXPECT_NO_THROW(run());
    writeUnder(running, used);
    expectError("race: the memory of core (0,2) is written while it runs a script");
  }
}

TEST_F(OneCoreProgram, AKernelOutsideTheRunsSetIsRefused) {
  writeOneStep(Opcode::Clip, {kPiece, 0, 0});
  startScript();
  expectError("missing kernel: the script calls clip", "kernel set, attention", "on core (0,2)");
}

TEST_F(OneCoreProgram, AKernelsFaultNamesItsCore) {
  writeOneStep(Opcode::Silu, {0x10000 - 64, 0});
  startScript();
  expectError("out of bounds: a kernel accesses", "on core (0,2)");
}

} // namespace
} // namespace npuvae::test
