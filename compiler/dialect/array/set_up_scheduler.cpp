#include "compiler/dialect/array/set_up_scheduler.h"

#include "device/firmware_cycles.h"
#include "device/register_map.h"
#include "device/script_place.h"

namespace npuvae::array {
namespace {

/// Between two sweeps lie at most the phases that send moments out and make a table of them.
constexpr size_t kLullsInSight = 3;

/// A core's locks, queues and the entry of its script are claimed as one, since any script may
/// touch any of them.
uint32_t claimFor(uint32_t address) {
  const device::Tile tile = device::Tile::at(address);
  return tile.kind() == device::TileKind::Core ? tile.address(core::kScriptAddress) : address;
}

} // namespace

void SetUpScheduler::append(device::Instruction instruction) {
  if (const auto *write = std::get_if<device::Write>(&instruction);
      write && device::Tile::at(write->address).kind() != device::TileKind::Shim &&
      device::Register::at(write->address).kind != device::Register::Kind::Control)
    claim(claimFor(write->address));
  staying_.push_back(std::move(instruction));
}

void SetUpScheduler::setUp(const device::Instruction &instruction) {
  if (const auto *write = std::get_if<device::Write>(&instruction))
    setUp(*write);
  else
    setUp(std::get<device::BlockWrite>(instruction));
}

void SetUpScheduler::setUp(const device::Write &write) {
  const device::Register target = device::Register::at(write.address);
  LullNumber &ready = readyFrom_[target.tile.index()];
  const LullNumber earliest = claim(claimFor(write.address));
  if (target.kind == device::Register::Kind::Queue)
    place(write, std::max(earliest, ready));
  else
    ready = std::max(ready, place(write, earliest));
}

void SetUpScheduler::setUp(const device::BlockWrite &write) {
  const device::Register target = device::Register::at(write.address);
  if (target.kind == device::Register::Kind::Memory)
    return setUpScript(write);
  const LullNumber earliest = claim(write.address);
  if (target.tile.kind() == device::TileKind::Core &&
      std::exchange(coreDescriptors_[write.address], write.words) == write.words)
    return;
  LullNumber &ready = readyFrom_[target.tile.index()];
  ready = std::max(ready, place(write, earliest));
}

/// Where two long scripts overlap, only that part has to wait.
void SetUpScheduler::setUpScript(const device::BlockWrite &write) {
  if ((write.address & device::kTileOffsetMask) < device::kScriptEntryEnd) {
    place(write, claim(claimFor(write.address)));
    return;
  }
  constexpr uint32_t kLineBytes = 64;
  device::BlockWrite part{write.address};
  LullNumber partFrom = 0;
  uint32_t address = write.address;
  for (const uint32_t word : write.words) {
    if (part.words.empty() || address % kLineBytes == 0) {
      // A line is known by its last byte, which is no other claim's address.
      const LullNumber earliest = std::max(claim(address | (kLineBytes - 1)), firstLullInSight());
      if (!part.words.empty() && earliest != partFrom) {
        place(part, partFrom);
        part = {address};
      }
      partFrom = earliest;
    }
    part.words.push_back(word);
    address += device::kWordBytes;
  }
  place(part, partFrom);
}

SetUpScheduler::LullNumber SetUpScheduler::firstLullInSight() const {
  return lulls_.size() - std::min(lulls_.size(), kLullsInSight);
}

SetUpScheduler::LullNumber SetUpScheduler::claim(uint32_t address) {
  claimed_.push_back(address);
  return freeFrom_.lookup(address);
}

SetUpScheduler::LullNumber SetUpScheduler::place(device::Instruction instruction,
                                                 LullNumber earliest) {
  const double cycles = device::firmwareCyclesOf(instruction);
  // The earliest lull with time to spare leaves the later ones to what cannot go before them.
  LullNumber number = std::max(earliest, firstLullInSight());
  while (number < lulls_.size() && lulls_[number].freeCycles < cycles)
    ++number;
  if (number == lulls_.size()) {
    staying_.push_back(std::move(instruction));
  } else {
    lulls_[number].freeCycles -= cycles;
    lulls_[number].instructions.push_back(std::move(instruction));
  }
  return number;
}

void SetUpScheduler::releaseClaims() {
  for (const uint32_t address : claimed_)
    freeFrom_[address] = lulls_.size();
  claimed_.clear();
  readyFrom_.fill(0);
}

void SetUpScheduler::lull(double cycles) {
  lulls_.push_back({staying_.size(), cycles});
  releaseClaims();
}

void SetUpScheduler::startJob() {
  releaseClaims();
  jobPositions_.push_back(staying_.size());
}

SetUpScheduler::Stream SetUpScheduler::finish() const {
  device::TransactionWriter writer;
  std::vector<int64_t> jobStarts;
  auto lull = lulls_.begin();
  for (size_t position = 0; position <= staying_.size(); ++position) {
    for (; lull != lulls_.end() && lull->position == position; ++lull)
      for (const device::Instruction &instruction : lull->instructions)
        writer.append(instruction);
    while (jobStarts.size() < jobPositions_.size() && jobPositions_[jobStarts.size()] == position)
      jobStarts.push_back(writer.sizeInBytes());
    if (position < staying_.size())
      writer.append(staying_[position]);
  }
  return {writer.finish(), std::move(jobStarts)};
}

} // namespace npuvae::array
