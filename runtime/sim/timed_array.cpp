#include "runtime/sim/timed_array.h"

#include "device/kernel_sets.h"
#include "runtime/sim/deadlock.h"
#include "runtime/sim/registers.h"
#include "support/overloaded.h"

#include <cmath>
#include <utility>

namespace npuvae::sim {
namespace {

using namespace device;
using namespace timing;
using core::Opcode;

double cyclesOf(const Instruction &instruction) {
  return std::visit(Overloaded{
                        [](const Write &op) {
                          const bool pushes =
                              Register::at(op.address).kind == Register::Kind::Queue;
                          return pushes ? kPushCycles : kWriteCycles;
                        },
                        [](const BlockWrite &op) {
                          const auto bytes = static_cast<double>(op.words.size() * kWordBytes);
                          return std::max(kWriteCycles, bytes * kBlockWriteCyclesPerByte);
                        },
                        [](const MaskWrite &) { return kMaskWriteCycles; },
                        [](const MaskPoll &) { return kWaitCycles; },
                        [](const AwaitToken &op) { return op.columns * kWaitCycles; },
                        [](const auto &) { return kWriteCycles; },
                    },
                    instruction);
}

/// The tile that the instruction writes to, or on which it now waits.
Tile tileOf(ArrayState &array, const Instruction &instruction) {
  return std::visit(Overloaded{
                        [&](const AwaitToken &op) {
                          const DmaChannel *missing = findMissingToken(array, op);
                          return missing ? missing->id().tile : op.channel.tile;
                        },
                        [](const Marker &) { return Tile{}; },
                        [](const auto &op) { return Tile::at(op.address); },
                    },
                    instruction);
}

bool usesLock(Opcode opcode) {
  return opcode == Opcode::Take || opcode == Opcode::Give || opcode == Opcode::Halt;
}

} // namespace

TimedArray::TimedArray(core::KernelSet loaded, const MappedBuffers &host,
                       const TimingOptions &options)
    : options_(options), kernelSet_(loaded), array_(host, options.routes),
      kernels_(options.matrixTeraflops), firstCore_(std::ssize(array_.streams())),
      firmwareParty_(firstCore_ + std::ssize(array_.cores())), transfers_(firstCore_) {
  for (int party = 0; party < firmwareParty_; ++party)
    schedule(party, 0);
}

void TimedArray::load(core::KernelSet kernelSet) {
  if (std::exchange(kernelSet_, kernelSet) != kernelSet)
    switchCycles_ += kOverlaySwitchCycles;
}

std::vector<Activity> TimedArray::run(std::span<const std::byte> stream,
                                      std::span<const int64_t> marks) {
  firmware_ = std::make_unique<Firmware>(stream, array_);
  const Firmware &firmware = *firmware_;
  marks_ = marks;
  const double toStart = kDispatchCycles + std::exchange(switchCycles_, 0);
  activity_.firmwareCycles += toStart;
  schedule(firmwareParty_, toStart);
  while (atMarks_.size() <= marks.size()) {
    if (!due_.empty() && due_.top().time <= dram_.nextEnd()) {
      const Event event = due_.top();
      due_.pop();
      now_ = event.time;
      resume(event.party);
    } else if (std::isfinite(dram_.nextEnd())) {
      now_ = dram_.nextEnd();
      resume(dram_.finishNext());
    } else {
      throw Error("{}", describeDeadlock(array_, firmware));
    }
    while (!awake_.empty()) {
      const int party = awake_.back();
      awake_.pop_back();
      resume(party);
    }
  }
  array_.requireRunComplete();
  return std::exchange(atMarks_, {});
}

Activity TimedArray::soFar() const {
  Activity activity = activity_;
  activity.cycles = now_;
  activity.dramCycles = dram_.busyCycles();
  return activity;
}

void TimedArray::wake(Tile tile) {
  std::vector<int> &sleepers = sleepers_[tile.index()];
  awake_.insert(awake_.end(), sleepers.begin(), sleepers.end());
  sleepers.clear();
}

void TimedArray::resume(int party) {
  if (party < firstCore_)
    stepStream(party);
  else if (party < firmwareParty_)
    stepCore(party);
  else
    stepFirmware();
}

void TimedArray::stepFirmware() {
  Firmware &firmware = *firmware_;
  while (atMarks_.size() < marks_.size() &&
         (firmware.finished() || marks_[atMarks_.size()] <= firmware.byteOffset()))
    atMarks_.push_back(soFar());
  if (firmware.finished())
    return atMarks_.push_back(soFar());

  const Tile tile = tileOf(array_, firmware.pending());
  const double cycles = cyclesOf(firmware.pending());
  if (!firmware.step())
    return sleep(firmwareParty_, tile);
  if (tile.exists())
    wake(tile);
  activity_.firmwareCycles += cycles;
  schedule(firmwareParty_, cycles);
}

// A core is due when it reaches a lock, since nothing else that it does shows outside it.
void TimedArray::stepCore(int party) {
  Core &core = array_.cores()[party - firstCore_];
  const core::HostCore::Scope scope(core.hardware);
  try {
    const bool releases =
        core.program.runsScript() && core.program.peek().header.opcode != Opcode::Take;
    if (!core.program.step())
      return sleep(party, core.tile);
    if (releases)
      wake(core.tile);
    schedule(party, runUntilLock(core));
  } catch (const Error &error) {
    throw Error("{} (on {})", error.what(), core.tile.name());
  }
}

double TimedArray::runUntilLock(Core &core) {
  double cycles = 0;
  for (int64_t steps = 1; core.program.runsScript(); ++steps) {
    Watchdog::checkStepsWithoutWaiting(steps);
    const core::Step &step = core.program.peek();
    const Opcode opcode = step.header.opcode;
    core::requireKernel(kernelSet_, opcode);
    // `visible` is scalar code, and the script needs its result.
    const bool steersScript = !core::isKernel(opcode) || opcode == Opcode::Visible;
    const double onScript = core::cyclesToInterpret(opcode);
    activity_.scriptCycles += onScript;
    cycles += onScript;
    if (usesLock(opcode))
      break;
    if (steersScript) {
      core.program.step();
    } else {
      cycles += cyclesOfKernel(core, step, now_ + cycles);
      core.program.skip();
    }
  }
  return cycles;
}

double TimedArray::cyclesOfKernel(const Core &core, const core::Step &call, double start) {
  const std::optional<double> standIn = options_.standIn ? options_.standIn(call) : std::nullopt;
  const core::KernelCost cost = standIn ? core::KernelCost{*standIn} : kernels_.of(call);
  activity_.macs += cost.products * kMacsPerProduct;
  (cost.products > 0 ? activity_.matrixCycles : activity_.vectorCycles) += cost.cycles;
  if (options_.onSpan)
    options_.onSpan(
        {core.tile, cost.products > 0 ? "matrix" : "vector", start, start + cost.cycles});
  return cost.cycles;
}

void TimedArray::stepStream(int party) {
  Transfer &transfer = transfers_[party];
  if (std::exchange(transfer.awaitsDram, false)) {
    const DmaChannel &shim = *array_.streams()[party].shimEnd();
    return dram_.start({party, shim.id().direction == Direction::MM2S,
                        portLoadOf(shim.descriptor()),
                        static_cast<double>(transfer.words * kWordBytes)},
                       now_);
  }
  if (transfer.words > 0)
    finishTransfer(party);
  startTransfer(party);
}

// Nothing is buffered along a stream, so it stands still until all its ends hold their locks.
void TimedArray::startTransfer(int party) {
  const Stream &stream = array_.streams()[party];
  if (!stream.source->prepare())
    return sleep(party, stream.source->id().tile);
  int64_t words = stream.source->remainingWords();
  for (DmaChannel *sink : stream.sinks) {
    if (!sink->prepare())
      return sleep(party, sink->id().tile);
    words = std::min(words, sink->remainingWords());
  }
  const DmaChannel *shim = stream.shimEnd();
  transfers_[party] = {words, now_, shim != nullptr};
  if (!shim)
    return schedule(party, kDescriptorCycles +
                               static_cast<double>(words * kWordBytes) / kStreamBytesPerCycle);
  const bool opensDescriptor = shim->remainingWords() == shim->descriptor().length;
  schedule(party, kDescriptorCycles + (opensDescriptor ? kDramLatencyCycles : 0));
}

void TimedArray::finishTransfer(int party) {
  const Stream &stream = array_.streams()[party];
  const int64_t words = std::exchange(transfers_[party].words, 0);
  watchdog_.noteMove(stream, words);
  if (const DmaChannel *shim = stream.shimEnd()) {
    const bool reads = shim == stream.source;
    (reads ? activity_.bytesRead : activity_.bytesWritten) += words * kWordBytes;
    if (options_.onSpan) {
      const bool weights = shim->id() == overlay::kWeights.shim.on(shim->id().tile);
      const char *read = weights ? "read weights" : "read activations";
      options_.onSpan({shim->id().tile, reads ? read : "write", transfers_[party].start, now_});
    }
  }
  const auto pass = [&](DmaChannel *channel) {
    channel->pass(words);
    if (!channel->isMoving())
      wake(channel->id().tile);
  };
  pass(stream.source);
  std::ranges::for_each(stream.sinks, pass);
}

} // namespace npuvae::sim
