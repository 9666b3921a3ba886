#include "support/delta.h"

#include "support/error.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace npuvae {
namespace {

/// A delta is a list of these, each followed by its new bytes. Those come first in the target.
struct DeltaStep {
  uint64_t newBytes;
  uint64_t baseOffset;
  uint64_t baseBytes;
};

/// The base is indexed at this stride, so a shared stretch of twice the length is likely found.
constexpr size_t kAnchorBytes = 256;
constexpr size_t kShortestStretch = 64;
/// A damaged delta must not ask for endless memory.
constexpr size_t kMostGrowth = 16;

/// Finds a place in the base by the eight bytes there.
class Anchors {
public:
  explicit Anchors(std::span<const std::byte> base)
      : offsets_(std::bit_ceil(4 * (base.size() / kAnchorBytes + 1))) {
    for (size_t offset = 0; offset + sizeof(uint64_t) <= base.size(); offset += kAnchorBytes)
      offsets_[slotOf(&base[offset])] = offset;
  }

  /// A guess, for the caller to check.
  size_t find(const std::byte *bytes) const { return offsets_[slotOf(bytes)]; }

private:
  size_t slotOf(const std::byte *bytes) const {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word * 0x9E3779B97F4A7C15 >> (64 - std::countr_zero(offsets_.size()));
  }

  std::vector<size_t> offsets_;
};

size_t sharedLength(std::span<const std::byte> left, std::span<const std::byte> right) {
  const size_t most = std::min(left.size(), right.size());
  size_t length = 0;
  while (length + kShortestStretch <= most &&
         std::memcmp(&left[length], &right[length], kShortestStretch) == 0)
    length += kShortestStretch;
  while (length > 0 && length < most && left[length] == right[length])
    ++length;
  return length;
}

void append(Bytes &to, std::span<const std::byte> bytes) {
  to.insert(to.end(), bytes.begin(), bytes.end());
}

} // namespace

Bytes makeDelta(std::span<const std::byte> base, std::span<const std::byte> target) {
  const Anchors anchors(base);
  Bytes delta;
  size_t told = 0;
  const auto tell = [&](size_t start, size_t offset, size_t length) {
    const DeltaStep step{start - told, offset, length};
    append(delta, std::as_bytes(std::span(&step, 1)));
    append(delta, target.subspan(told, step.newBytes));
    told = start + length;
  };
  const bool canShare = target.size() <= kMostGrowth * base.size();
  for (size_t at = 0; canShare && at + kShortestStretch <= target.size();
       at = std::max(at + 1, told)) {
    const size_t offset = anchors.find(&target[at]);
    const size_t length =
        offset == 0 && at > 0 ? 0 : sharedLength(base.subspan(offset), target.subspan(at));
    if (length == 0)
      continue;
    size_t before = 0;
    while (before < std::min(offset, at - told) &&
           base[offset - before - 1] == target[at - before - 1])
      ++before;
    tell(at - before, offset - before, before + length);
  }
  tell(target.size(), 0, 0);
  return delta;
}

BytePieces piecesOfTarget(std::span<const std::byte> base, std::span<const std::byte> delta) {
  BytePieces pieces;
  size_t copied = 0;
  while (!delta.empty()) {
    DeltaStep step{};
    if (delta.size() < sizeof step)
      throw Error("the delta is cut short");
    std::memcpy(&step, delta.data(), sizeof step);
    delta = delta.subspan(sizeof step);
    copied += step.baseBytes;
    if (step.newBytes > delta.size() || step.baseOffset > base.size() ||
        step.baseBytes > base.size() - step.baseOffset || copied > kMostGrowth * base.size())
      throw Error("the delta is damaged, or of another base");
    pieces.push_back(delta.first(step.newBytes));
    pieces.push_back(base.subspan(step.baseOffset, step.baseBytes));
    delta = delta.subspan(step.newBytes);
  }
  return pieces;
}

Bytes applyDelta(std::span<const std::byte> base, std::span<const std::byte> delta) {
  Bytes target;
  target.reserve(base.size() + base.size() / 16 + delta.size());
  for (const std::span<const std::byte> piece : piecesOfTarget(base, delta))
    append(target, piece);
  return target;
}

} // namespace npuvae
