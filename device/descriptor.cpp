#include "device/descriptor.h"

#include "support/error.h"

#include <algorithm>

namespace npuvae::device {
namespace {

enum class Coding : uint8_t { Plain, MinusOne, Signed };

/// A run of bits, counted through the descriptor's words. A width of 0 is a field that the tile
/// lacks, so only the default fits.
struct Bits {
  int first = 0;
  int width = 0;
};

constexpr Bits bits(int word, int lowest, int width) {
  return {32 * word + lowest, width};
}

constexpr Bits kAbsent;

/// Calls visit(name, member, coding, bits) for every field: the one table of all three layouts.
template <typename DescriptorRef, typename Visit>
void visitFields(DescriptorRef &bd, TileKind kind, const Visit &visit) {
  const auto field = [&](const char *name, auto &member, Coding coding, Bits shim, Bits memtile,
                         Bits core) {
    visit(name, member, coding, std::array{shim, memtile, core}[static_cast<int>(kind)]);
  };
  using enum Coding;
  auto &[d0, d1, d2, d3] = bd.dimensions;
  auto &it = bd.iteration;
  // clang-format off
  //                                                shim            memtile          core
  field("length", bd.length, Plain,                 bits(0, 0, 32), bits(0, 0, 17),  bits(0, 0, 14));
  field("address", bd.address, Plain,               bits(1, 2, 46), bits(1, 0, 19),  bits(0, 14, 14));
  field("step 0", d0.step, MinusOne,                bits(3, 0, 20), bits(2, 0, 17),  bits(2, 0, 13));
  field("step 1", d1.step, MinusOne,                bits(4, 0, 20), bits(3, 0, 17),  bits(2, 13, 13));
  field("step 2", d2.step, MinusOne,                bits(5, 0, 20), bits(4, 0, 17),  bits(3, 0, 13));
  field("step 3", d3.step, MinusOne,                kAbsent,        bits(5, 0, 17),  kAbsent);
  field("wrap 0", d0.wrap, Plain,                   bits(3, 20, 10), bits(2, 17, 10), bits(3, 13, 8));
  field("wrap 1", d1.wrap, Plain,                   bits(4, 20, 10), bits(3, 17, 10), bits(3, 21, 8));
  field("wrap 2", d2.wrap, Plain,                   kAbsent,        bits(4, 17, 10), kAbsent);
  field("wrap 3", d3.wrap, Plain,                   kAbsent,        kAbsent,         kAbsent);
  field("pad before 0", d0.padBefore, Plain,        kAbsent,        bits(1, 26, 6),  kAbsent);
  field("pad before 1", d1.padBefore, Plain,        kAbsent,        bits(3, 27, 5),  kAbsent);
  field("pad before 2", d2.padBefore, Plain,        kAbsent,        bits(4, 27, 4),  kAbsent);
  field("pad before 3", d3.padBefore, Plain,        kAbsent,        kAbsent,         kAbsent);
  field("pad after 0", d0.padAfter, Plain,          kAbsent,        bits(5, 17, 6),  kAbsent);
  field("pad after 1", d1.padAfter, Plain,          kAbsent,        bits(5, 23, 5),  kAbsent);
  field("pad after 2", d2.padAfter, Plain,          kAbsent,        bits(5, 28, 4),  kAbsent);
  field("pad after 3", d3.padAfter, Plain,          kAbsent,        kAbsent,         kAbsent);
  field("iteration step", it.step, MinusOne,        bits(6, 0, 20), bits(6, 0, 17),  bits(4, 0, 13));
  field("iteration count", it.wrap, MinusOne,       bits(6, 20, 6), bits(6, 17, 6),  bits(4, 13, 6));
  field("current iteration", it.current, Plain,     bits(6, 26, 6), bits(6, 23, 6),  bits(4, 19, 6));
  field("acquired lock", bd.acquireLock, Plain,     bits(7, 0, 4),  bits(7, 0, 8),   bits(5, 0, 4));
  field("acquire value", bd.acquireValue, Signed,   bits(7, 5, 7),  bits(7, 8, 7),   bits(5, 5, 7));
  field("acquire flag", bd.acquires, Plain,         bits(7, 12, 1), bits(7, 15, 1),  bits(5, 12, 1));
  field("released lock", bd.releaseLock, Plain,     bits(7, 13, 4), bits(7, 16, 8),  bits(5, 13, 4));
  field("release value", bd.releaseValue, Signed,   bits(7, 18, 7), bits(7, 24, 7),  bits(5, 18, 7));
  field("valid flag", bd.valid, Plain,              bits(7, 25, 1), bits(7, 31, 1),  bits(5, 25, 1));
  field("next flag", bd.hasNext, Plain,             bits(7, 26, 1), bits(1, 19, 1),  bits(5, 26, 1));
  field("next descriptor", bd.next, Plain,          bits(7, 27, 4), bits(1, 20, 6),  bits(5, 27, 4));
  // clang-format on
}

// A shim's bus settings do not change what is moved: the longest bursts, and modifiable accesses.
constexpr DescriptorWords kShimBusSettings = {0, 0, 0, 0, 0xC0000000, 0x02000000};
constexpr DescriptorWords kShimBusBits = {0, 0, 0, 0, 0xC0000000, 0x0FF00000};

int64_t lowestValue(Coding coding, int width) {
  if (coding == Coding::Signed)
    return -(int64_t{1} << (width - 1));
  return coding == Coding::MinusOne ? 1 : 0;
}

uint64_t maskOf(Bits where) {
  return ((uint64_t{1} << where.width) - 1) << where.first % 32;
}

void flip(DescriptorWords &words, Bits where, uint64_t value) {
  const uint64_t placed = value << where.first % 32 & maskOf(where);
  words[where.first / 32] ^= static_cast<uint32_t>(placed);
  if (placed >> 32 != 0)
    words[where.first / 32 + 1] ^= static_cast<uint32_t>(placed >> 32);
}

uint64_t extract(const DescriptorWords &words, Bits where) {
  uint64_t pair = words[where.first / 32];
  if (maskOf(where) >> 32 != 0)
    pair |= uint64_t{words[where.first / 32 + 1]} << 32;
  return (pair & maskOf(where)) >> where.first % 32;
}

} // namespace

int64_t Descriptor::reach() const {
  if (length == 0)
    return 0;
  // The furthest word is the last one, or the last of a completed round of some inner dimensions.
  int64_t remaining = length - 1;
  int64_t toLastWord = 0;
  int64_t wholeRound = 0;
  for (const Dimension &dimension : dimensions) {
    const int64_t index = dimension.wrap == 0 ? remaining : remaining % dimension.wrap;
    toLastWord += index * dimension.step;
    if (index > 0)
      toLastWord = std::max(toLastWord, (index - 1) * dimension.step + wholeRound);
    if (dimension.wrap == 0)
      break;
    wholeRound += (dimension.wrap - 1) * dimension.step;
    remaining /= dimension.wrap;
  }
  return toLastWord + 1;
}

int64_t Descriptor::reachOfAllIterations() const {
  return std::max(iteration.wrap - 1, iteration.current) * iteration.step + reach();
}

std::optional<std::string> findOverflow(const Descriptor &descriptor, TileKind kind) {
  std::optional<std::string> overflow;
  visitFields(descriptor, kind, [&](const char *name, int64_t value, Coding coding, Bits where) {
    const int64_t lowest = lowestValue(coding, where.width);
    const int64_t highest = lowest + (int64_t{1} << where.width) - 1;
    if (!overflow && (value < lowest || value > highest))
      overflow = fmt::format("{} is {}, but a {} descriptor holds {} to {}", name, value,
                             specOf(kind).name, lowest, highest);
  });
  return overflow;
}

DescriptorWords encode(const Descriptor &descriptor, TileKind kind) {
  if (const auto overflow = findOverflow(descriptor, kind))
    throw Error("{}", *overflow);
  DescriptorWords words = kind == TileKind::Shim ? kShimBusSettings : DescriptorWords{};
  visitFields(descriptor, kind, [&](const char *, int64_t value, Coding coding, Bits where) {
    flip(words, where, coding == Coding::MinusOne ? value - 1 : value);
  });
  return words;
}

Descriptor decode(const DescriptorWords &words, TileKind kind) {
  Descriptor descriptor;
  DescriptorWords unread = words;
  visitFields(descriptor, kind,
              [&]<typename T>(const char *, T &member, Coding coding, Bits where) {
                auto value = static_cast<int64_t>(extract(words, where));
                flip(unread, where, value);
                if (coding == Coding::Signed && value >> (where.width - 1) != 0)
                  value -= int64_t{1} << where.width;
                member = static_cast<T>(coding == Coding::MinusOne ? value + 1 : value);
              });
  for (size_t word = 0; word < unread.size(); ++word) {
    const uint32_t unknown = unread[word] & ~(kind == TileKind::Shim ? kShimBusBits[word] : 0);
    if (unknown != 0)
      throw Error("word {} sets bits {:#010x}, which are reserved or ask for packets or "
                  "compression",
                  word, unknown);
  }
  return descriptor;
}

} // namespace npuvae::device
