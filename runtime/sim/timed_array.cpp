#include "runtime/sim/timed_array.h"

#include "device/firmware_cycles.h"
#include "runtime/sim/deadlock.h"
#include "support/overloaded.h"

#include <utility>

namespace npuvae::sim {
namespace {

using namespace device;
using namespace timing;

static_assert(StreamSet::kCapacity + kColumns * kCoreRows < Agenda::kParties);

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

/// Whether the instruction reads or writes a register from `first` to `last`.
bool touches(const Instruction &instruction, uint32_t first, uint32_t last) {
  return std::visit(Overloaded{
                        [&](const BlockWrite &op) {
                          return op.address <= last &&
                                 first < op.address + op.words.size() * kWordBytes;
                        },
                        [](const AwaitToken &) { return false; },
                        [](const Marker &) { return false; },
                        [&](const auto &op) { return first <= op.address && op.address <= last; },
                    },
                    instruction);
}

/// The tile is a core.
bool usesRingLock(const Instruction &instruction, Tile tile) {
  if (const auto *poll = std::get_if<MaskPoll>(&instruction)) {
    const Register polled = Register::at(poll->address);
    return polled.kind != Register::Kind::Status && polled.index < core::kScriptLock;
  }
  return touches(instruction, tile.lockRegister(0), tile.lockRegister(core::kScriptLock - 1));
}

} // namespace

TimedArray::TimedArray(core::KernelSet loaded, const MappedBuffers &host,
                       const TimingOptions &options, Courses &courses, Pace pace)
    : options_(options), context_{options, pace, loaded, courses}, array_(host, options.routes),
      places_(kColumns * kRows, Place{Sleepers(awake_)}), firstCore_(std::ssize(array_.streams())),
      firmwareParty_(firstCore_ + std::ssize(array_.cores())) {
  if (firstCore_ > StreamSet::kCapacity)
    throw Error("the array cannot have {} routes", firstCore_);
  cores_.reserve(array_.cores().size());
  for (Core &core : array_.cores()) {
    Place &place = places_[core.tile.index()];
    place.core = &cores_.emplace_back(core, array_.tile(core.tile), place.sleepers, context_);
  }
  flows_.resize(firstCore_);
  for (int party = 0; party < firstCore_; ++party) {
    const Stream &stream = array_.streams()[party];
    Flow &flow = flows_[party];
    flow.shim = stream.shimEnd();
    flow.ends.reserve(1 + stream.sinks.size());
    const auto connect = [&](DmaChannel *dma) {
      const Tile tile = dma->id().tile;
      Place &place = places_[tile.index()];
      place.sleepers.addEnd(party);
      place.ends.push_back(&flow.ends.emplace_back(
          End{place.sleepers, place.core, tile.index(), dma->id().controlRegister(),
              TimedChannel(*dma, array_.tile(tile), place.core)}));
    };
    connect(stream.source);
    std::ranges::for_each(stream.sinks, connect);
  }
}

void TimedArray::load(core::KernelSet kernelSet) {
  if (std::exchange(context_.kernelSet, kernelSet) != kernelSet)
    switchCycles_ += kOverlaySwitchCycles;
}

std::vector<Activity> TimedArray::run(std::span<const std::byte> stream,
                                      std::span<const int64_t> marks) {
  firmware_ = std::make_unique<Firmware>(stream, array_);
  marks_ = marks;
  const double toStart = kDispatchCycles + std::exchange(switchCycles_, 0);
  activity_.firmwareCycles += toStart;
  agenda_.set(firmwareParty_, now_ + toStart);
  while (atMarks_.size() <= marks.size()) {
    const int party = agenda_.first();
    const double due = agenda_.timeOf(party);
    if (dram_.nextEnd() < due) {
      now_ = std::max(now_, dram_.nextEnd());
      const int finished = dram_.finishNext();
      schedule(finished, stepStream(finished));
    } else if (due != kNever) {
      now_ = std::max(now_, due);
      agenda_.set(party, resume(party));
    } else {
      reportDeadlock();
    }
    resumeSleepers();
  }
  handBack();
  array_.requireRunComplete();
  return std::exchange(atMarks_, {});
}

void TimedArray::schedule(int party, double due) {
  if (due != kNever)
    agenda_.set(party, due);
}

double TimedArray::resume(int party) {
  if (party < firstCore_)
    return stepStream(party);
  if (party == firmwareParty_)
    return stepFirmware();
  wakesFirmware_ |= array_.cores()[party - firstCore_].tile.index() == firmwareAwaits_;
  return cores_[party - firstCore_].advance(now_);
}

void TimedArray::resumeSleepers() {
  if (std::exchange(wakesFirmware_, false))
    schedule(firmwareParty_, stepFirmware());
  while (const std::optional<int> party = awake_.takeOne())
    if (flows_[*party].words == 0)
      schedule(*party, startTransfer(*party));
}

void TimedArray::handBack() {
  for (TimedCore &core : cores_)
    core.handBack();
  for (Flow &flow : flows_)
    for (End &end : flow.ends)
      end.channel.handBack();
}

void TimedArray::reportDeadlock() {
  handBack();
  throw Error("{}", describeDeadlock(array_, *firmware_));
}

Activity TimedArray::soFar() const {
  Activity activity = activity_;
  for (const TimedCore &core : cores_)
    activity += core.workSoFar();
  activity.cycles = now_;
  activity.dramCycles = dram_.busyCycles();
  return activity;
}

double TimedArray::stepFirmware() {
  Firmware &firmware = *firmware_;
  firmwareAwaits_ = kNoTile;
  while (atMarks_.size() < marks_.size() &&
         (firmware.finished() || marks_[atMarks_.size()] <= firmware.byteOffset()))
    atMarks_.push_back(soFar());
  if (firmware.finished()) {
    atMarks_.push_back(soFar());
    return kNever;
  }

  const Tile tile = tileOf(array_, firmware.pending());
  const double cycles = firmwareCyclesOf(firmware.pending());
  if (tile.exists())
    prepareAccess(firmware.pending(), tile);
  if (!firmware.step()) {
    firmwareAwaits_ = tile.index();
    return kNever;
  }
  activity_.firmwareCycles += cycles;
  if (tile.exists()) {
    Place &place = places_[tile.index()];
    place.sleepers.wakeAll();
    if (place.core)
      wakeCore(*place.core);
  }
  return now_ + cycles;
}

/// The firmware must find the tile as it is now.
void TimedArray::prepareAccess(const Instruction &instruction, Tile tile) {
  const Place &place = places_[tile.index()];
  const bool isAhead = place.core && place.core->isAheadOf(now_);
  if (isAhead && usesRingLock(instruction, tile))
    throw NeedsCoresInStep();
  for (End *end : place.ends) {
    if (!touches(instruction, end->controlRegister, end->controlRegister))
      continue;
    if (isAhead)
      throw NeedsCoresInStep();
    end->channel.handBack();
  }
}

void TimedArray::wakeCore(TimedCore &core) {
  schedule(firstCore_ + static_cast<int>(&core - cores_.data()), core.advance(now_));
}

double TimedArray::stepStream(int party) {
  Flow &flow = flows_[party];
  if (std::exchange(flow.awaitsDram, false)) {
    dram_.start({party, flow.shim->id().direction == Direction::MM2S,
                 portLoadOf(flow.shim->descriptor()), static_cast<double>(flow.words * kWordBytes)},
                now_);
    return kNever;
  }
  finishTransfer(party);
  return startTransfer(party);
}

// Nothing is buffered along a stream, so it stands still until all its ends hold their locks.
double TimedArray::startTransfer(int party) {
  Flow &flow = flows_[party];
  int64_t words = std::numeric_limits<int64_t>::max();
  double start = std::max(flow.start, now_);
  for (End &end : flow.ends) {
    TimedChannel &channel = end.channel;
    if (!channel.isMoving()) {
      const bool moves = channel.prepare();
      const int lock = channel.acquiredLock();
      if (!moves) {
        if (lock != TimedChannel::kNoLock)
          end.sleepers.add(party, lock);
        flow.start = start;
        return kNever;
      }
      if (end.core && lock != TimedChannel::kNoLock && context_.pace == Pace::Ahead)
        start = std::max(start, end.core->whenGiven(lock));
    }
    words = std::min(words, channel.remainingWords());
  }
  flow.words = words;
  flow.start = start;
  flow.awaitsDram = flow.shim != nullptr;
  double cycles = kDescriptorCycles;
  if (!flow.shim)
    cycles += static_cast<double>(words * kWordBytes) / kStreamBytesPerCycle;
  else if (flow.shim->remainingWords() == flow.shim->descriptor().length)
    cycles += kDramLatencyCycles;
  return start + cycles;
}

void TimedArray::finishTransfer(int party) {
  Flow &flow = flows_[party];
  const Stream &stream = array_.streams()[party];
  const int64_t words = std::exchange(flow.words, 0);
  watchdog_.noteMove(stream, words, flow.shim != nullptr);
  if (const DmaChannel *shim = flow.shim) {
    const bool reads = shim == stream.source;
    (reads ? activity_.bytesRead : activity_.bytesWritten) += words * kWordBytes;
    if (options_.onSpan) {
      const bool weights = shim->id() == overlay::kWeights.shim.on(shim->id().tile);
      const char *read = weights ? "read weights" : "read activations";
      options_.onSpan({shim->id().tile, reads ? read : "write", flow.start, now_});
    }
  }
  for (End &end : flow.ends) {
    const int released = end.channel.pass(words);
    if (end.tile == firmwareAwaits_ && !end.channel.isMoving())
      wakesFirmware_ = true;
    if (released == TimedChannel::kNoLock)
      continue;
    // Where cores run ahead, no DMA waits for a lock that another in the same core releases.
    if (!end.core || context_.pace != Pace::Ahead)
      end.sleepers.wake(released);
    if (end.core && end.core->awaits(released))
      wakeCore(*end.core);
  }
}

} // namespace npuvae::sim
