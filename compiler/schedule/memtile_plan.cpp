#include "compiler/schedule/memtile_plan.h"

#include "support/integer_math.h"

#include <algorithm>

namespace npuvae::schedule {
namespace {

using namespace device;

constexpr int64_t kLineBytes = 64;

/// The shortest start that gives the whole sequence when repeated.
template <typename T>
std::span<const T> shortestCycle(std::span<const T> sequence) {
  size_t length = 1;
  while (sequence.size() % length != 0 ||
         !std::equal(sequence.begin() + length, sequence.end(), sequence.begin()))
    ++length;
  return sequence.first(length);
}

} // namespace

MemtilePlan::BufferId MemtilePlan::add(int64_t slotBytes, int slots, int reads, bool isStaging) {
  const auto addLock = [&](int value) {
    initialLocks_.push_back(value);
    return static_cast<int>(initialLocks_.size()) - 1;
  };
  buffers_.push_back({usedBytes_, roundUp(slotBytes, kLineBytes), slots, reads, isStaging,
                      isStaging ? -1 : addLock(slots * reads), addLock(0)});
  usedBytes_ += slots * buffers_.back().slotBytes;
  return static_cast<BufferId>(buffers_.size()) - 1;
}

MemtilePlan::BufferId MemtilePlan::addRing(int64_t slotBytes, int slots, int reads) {
  return add(slotBytes, slots, reads, false);
}

MemtilePlan::BufferId MemtilePlan::addStaging(int64_t bytes, int reads) {
  return add(bytes, 1, reads, true);
}

void MemtilePlan::append(overlay::Port port, Move move) {
  auto sequence = std::ranges::find(sequences_, port, &Sequence::port);
  if (sequence == sequences_.end())
    sequence = sequences_.insert(sequence, {port, {}});
  sequence->moves.push_back(std::move(move));
}

void MemtilePlan::write(overlay::Port port, BufferId buffer, const Pattern &pattern,
                        int64_t offsetBytes) {
  const Buffer &into = buffers_[buffer];
  if (into.isStaging)
    append(port, {buffer, offsetBytes, pattern, 0, 1, false});
  else
    append(port, {buffer, offsetBytes, pattern, into.reads, into.reads, into.slots > 1});
}

void MemtilePlan::read(overlay::Port port, BufferId buffer, const Pattern &pattern) {
  Buffer &from = buffers_[buffer];
  const int turn = from.readsSoFar++ % from.reads;
  if (from.isStaging)
    append(port, {buffer, 0, pattern, turn == 0 ? kCoreRows : 0, 0, false});
  else
    append(port, {buffer, 0, pattern, 1, 1, from.slots > 1 && turn + 1 == from.reads});
}

std::optional<Descriptor> MemtilePlan::describeMove(std::span<const Move> cycle, size_t index,
                                                    Direction direction) const {
  const TileSpec &spec = specOf(TileKind::Memtile);
  const Move &move = cycle[index];
  const Buffer &buffer = buffers_[move.buffer];
  std::optional<Descriptor> descriptor = describe(move.pattern, TileKind::Memtile);
  if (!descriptor)
    return std::nullopt;

  // From one cycle of the chain to the next, a move stays on its slot or steps to the following.
  const auto endsSlot = [&](const Move &other) {
    return other.buffer == move.buffer && other.endsSlot;
  };
  const int64_t slot = std::ranges::count_if(cycle.first(index), endsSlot) % buffer.slots;
  const int64_t slotsPerCycle = std::ranges::count_if(cycle, endsSlot) % buffer.slots;
  int64_t address = buffer.address + move.offsetBytes;
  if (slotsPerCycle == 0)
    address += slot * buffer.slotBytes;
  else if (slotsPerCycle == 1)
    descriptor->iteration = {buffer.slots, toWords(buffer.slotBytes), slot};
  else
    return std::nullopt;
  if (address + descriptor->reachOfAllIterations() * kWordBytes > spec.memoryBytes)
    return std::nullopt;
  descriptor->address = toWords(spec.ownMemoryAddress + address);

  const bool fills = direction == Direction::S2MM;
  if (move.acquires != 0) {
    descriptor->acquires = true;
    descriptor->acquireLock = spec.ownLockId + (fills ? buffer.freeLock : buffer.fullLock);
    descriptor->acquireValue = -move.acquires;
  }
  if (move.releases != 0) {
    descriptor->releaseLock = spec.ownLockId + (fills ? buffer.fullLock : buffer.freeLock);
    descriptor->releaseValue = move.releases;
  }
  return descriptor;
}

std::optional<MemtileProgram> MemtilePlan::assign() const {
  const Tile memtile{0, kMemtileRow};
  if (usedBytes_ > memtile.spec().memoryBytes || initialLocks_.size() > memtile.spec().locks ||
      std::ranges::any_of(initialLocks_, [](int value) { return value > kMaxLockValue; }))
    return std::nullopt;

  MemtileProgram program{.initialLocks = initialLocks_, .usedBytes = usedBytes_};
  std::array<int, 2> usedByParity{};
  for (const auto &[port, moves] : sequences_) {
    const Channel channel = port.on(memtile);
    const std::span<const Move> cycle = shortestCycle<Move>(moves);
    int &used = usedByParity[port.number % 2];
    MemtileProgram::Chain chain{port, {}};
    used += static_cast<int>(cycle.size());
    if (used > channel.descriptorCount())
      return std::nullopt;
    for (size_t index = 0; index < cycle.size(); ++index) {
      const std::optional<Descriptor> descriptor = describeMove(cycle, index, port.direction);
      if (!descriptor)
        return std::nullopt;
      chain.descriptors.push_back(*descriptor);
    }
    program.chains.push_back(std::move(chain));
  }
  return program;
}

} // namespace npuvae::schedule
