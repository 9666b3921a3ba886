#include "device/script_place.h"

#include "device/script_writer.h"
#include "device/xdna2.h"

#include <algorithm>
#include <cstring>

namespace npuvae::device {
namespace {

constexpr size_t kScriptHeaderWords = sizeof(core::ScriptHeader) / kWordBytes;
constexpr size_t kStepHeaderWords = sizeof(core::StepHeader) / kWordBytes;
constexpr size_t kTargetOperand = 1;

void shiftAddresses(std::span<uint32_t> steps, int32_t bytes) {
  while (!steps.empty()) {
    core::StepHeader header;
    std::memcpy(&header, steps.data(), sizeof(header));
    for (uint16_t &use : header.uses)
      if (use != core::kDiscardedAddress)
        use += bytes;
    std::memcpy(steps.data(), &header, sizeof(header));
    if (header.opcode == core::Opcode::Repeat || header.opcode == core::Opcode::SkipUnlessBelow)
      steps[kStepHeaderWords + kTargetOperand] += bytes;
    steps = steps.subspan(header.bytes / kWordBytes);
  }
}

core::Step stepAt(std::span<const std::byte> memory, int32_t address) {
  core::Step step;
  std::memcpy(&step, &memory[address], sizeof(step));
  return step;
}

} // namespace

PlacedScript placeNear(std::span<const uint32_t> words) {
  constexpr size_t kEntryWords = (kScriptEntryEnd - core::kScriptAddress) / kWordBytes;
  const auto rest = words.subspan(std::min(words.size(), kEntryWords));
  return {{words.begin(), rest.begin()}, kScriptEntryEnd, {rest.begin(), rest.end()}};
}

std::optional<PlacedScript> placeFar(std::span<const uint32_t> words) {
  const auto steps = words.subspan(kScriptHeaderWords);
  const auto address = static_cast<int32_t>(core::kFirstBufferAddress - steps.size_bytes());
  if (address < kScriptEntryEnd)
    return std::nullopt;
  core::ScriptHeader header;
  std::memcpy(&header, words.data(), sizeof(header));
  ScriptWriter jump;
  jump.add(core::Opcode::SkipUnlessBelow, {0, address, 0});
  PlacedScript placed{jump.words(header), address, {steps.begin(), steps.end()}};
  shiftAddresses(placed.rest, address - core::kFirstStepAddress);
  return placed;
}

ScriptText scriptTextIn(std::span<const std::byte> memory) {
  int32_t first = core::kFirstStepAddress;
  const core::Step entry = stepAt(memory, first);
  if (const int32_t target = entry.operands[kTargetOperand];
      entry.header.opcode == core::Opcode::SkipUnlessBelow &&
      entry.operands[0] >= entry.operands[2] && target >= kScriptEntryEnd &&
      target < core::kFirstBufferAddress)
    first = target;
  int32_t end = first;
  while (end < core::kFirstBufferAddress) {
    const core::StepHeader header = stepAt(memory, end).header;
    end += header.bytes;
    if (header.opcode == core::Opcode::Halt || header.bytes == 0)
      break;
  }
  return {first, end};
}

} // namespace npuvae::device
