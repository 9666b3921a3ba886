#include "runtime/sim/stretch.h"

#include "device/kernel_sets.h"

#include <algorithm>
#include <utility>

namespace npuvae::sim {
namespace {

using core::Opcode;

uint64_t mixed(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 32;
}

} // namespace

template <typename Matches>
Stretches::Slot &Stretches::find(uint64_t hash, const Matches &matches) {
  for (uint64_t probe = hash;; ++probe) {
    Slot &slot = slots_[probe & (slots_.size() - 1)];
    if (!slot.stretch || (slot.hash == hash && matches(*slot.stretch)))
      return slot;
  }
}

const Stretch &Stretches::add(Slot &slot, uint64_t hash, Stretch stretch) {
  stretch.index = all_.size();
  slot = {hash, &all_.emplace_back(std::move(stretch))};
  if (2 * all_.size() > slots_.size())
    for (const Slot &old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size())))
      if (old.stretch)
        find(old.hash, [](const Stretch &) { return false; }) = old;
  return all_.back();
}

const Stretch &Stretches::of(const core::Step &step) {
  const Opcode opcode = step.header.opcode;
  const std::span operands(
      step.operands, std::min<size_t>((step.header.bytes - sizeof(step.header)) / sizeof(int32_t),
                                      core::kMaxOperands));
  const auto bytes = static_cast<uint8_t>(sizeof(step.header) + operands.size_bytes());
  auto hash = static_cast<uint64_t>(opcode);
  for (const int32_t operand : operands)
    hash = hash * 1'000'003 + operand;
  hash = mixed(hash, 0);
  Slot &slot = find(hash, [&](const Stretch &known) {
    if (known.step.header.opcode != opcode || known.step.header.bytes != bytes)
      return false;
    // This is quicker than the call of memcmp that std::equal becomes.
    int32_t differences = 0;
    for (size_t index = 0; index < operands.size(); ++index)
      differences |= known.step.operands[index] ^ operands[index];
    return differences == 0;
  });
  if (slot.stretch)
    return *slot.stretch;
  Stretch single{.step = {.header = {opcode, bytes}},
                 .steps = 1,
                 .usesLocks =
                     opcode == Opcode::Take || opcode == Opcode::Give || opcode == Opcode::Halt,
                 .sets = core::setsThatHold(opcode)};
  std::ranges::copy(operands, single.step.operands);
  return add(slot, hash, std::move(single));
}

const Stretch &Stretches::of(std::span<const Stretch *const> parts) {
  if (parts.size() == 1)
    return *parts.front();
  uint64_t hash = parts.size();
  for (const Stretch *part : parts)
    hash = mixed(hash, part->index);
  Slot &slot =
      find(hash, [&](const Stretch &known) { return std::ranges::equal(known.parts, parts); });
  if (slot.stretch)
    return *slot.stretch;
  Stretch joined{.parts = {parts.begin(), parts.end()}, .sets = core::kInEverySet};
  for (const Stretch *part : parts) {
    joined.steps += part->steps;
    joined.usesLocks |= part->usesLocks;
    joined.sets &= part->sets;
  }
  return add(slot, hash, std::move(joined));
}

} // namespace npuvae::sim
