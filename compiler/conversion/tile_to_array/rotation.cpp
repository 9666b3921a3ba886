#include "compiler/conversion/tile_to_array/rotation.h"

#include <algorithm>
#include <numeric>

namespace npuvae::lowering {
namespace {

std::deque<int> numbersFrom(int first, int count) {
  std::deque<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// If there are too few, some come twice, which --array-verify-limits refuses.
std::vector<int> takeOldest(std::deque<int> &numbers, size_t count) {
  std::vector<int> taken(count);
  for (int &number : taken) {
    numbers.push_back(number = numbers.front());
    numbers.pop_front();
  }
  return taken;
}

bool haveSameRing(const schedule::CoreRings &a, const schedule::CoreRings &b, core::Fifo fifo) {
  const auto fields = [&](const schedule::CoreRings &rings) {
    const auto [address, slotBytes, slots] = rings.ring(fifo);
    return std::tuple(address, slotBytes, slots, rings.chunk(fifo));
  };
  return fields(a) == fields(b);
}

} // namespace

Rotation::Rotation() {
  const device::Tile memtile{0, device::kMemtileRow};
  for (const int parity : {0, 1}) {
    const device::Channel channel{memtile, device::Direction::S2MM, parity};
    memtileDescriptorsByParity_[parity] =
        numbersFrom(channel.firstDescriptor(), channel.descriptorCount());
  }
  memtileLocks_ = numbersFrom(0, memtile.spec().locks);
  coreDescriptors_ = numbersFrom(0, specOf(device::TileKind::Core).descriptors);
}

Numbering Rotation::next(const schedule::MemtileProgram &memtile,
                         const schedule::CoreRings &rings) {
  Numbering numbering{.memtileLocks = takeOldest(memtileLocks_, memtile.initialLocks.size())};
  for (const auto &[port, descriptors] : memtile.chains)
    numbering.chains.push_back(
        takeOldest(memtileDescriptorsByParity_[port.number % 2], descriptors.size()));

  for (int fifo = 0; fifo < core::kFifos; ++fifo)
    if (haveSameRing(rings, lastRings_, core::Fifo(fifo)))
      numbering.rings[fifo] = lastRingDescriptors_[fifo];
  for (const std::vector<int> &kept : numbering.rings)
    for (const int number : kept) {
      std::erase(coreDescriptors_, number);
      coreDescriptors_.push_back(number);
    }
  for (int fifo = 0; fifo < core::kFifos; ++fifo)
    if (numbering.rings[fifo].empty() && rings.chunkBytes[fifo] > 0)
      numbering.rings[fifo] = takeOldest(coreDescriptors_, rings.header.rings[fifo].slots);
  lastRings_ = rings;
  lastRingDescriptors_ = numbering.rings;
  return numbering;
}

Numbering Rotation::borrow(const schedule::MemtileProgram &memtile,
                           const schedule::CoreRings &rings) {
  Rotation lender = *this;
  Numbering numbering = lender.next(memtile, rings);
  memtileDescriptorsByParity_ = lender.memtileDescriptorsByParity_;
  memtileLocks_ = lender.memtileLocks_;
  return numbering;
}

} // namespace npuvae::lowering
