// A core starts every script at the same address. One that lies at the far end of the room, behind
// a jump, leaves the near end free for the next to be written while it runs.
#pragma once

#include "device/core_abi.h"

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace npuvae::device {

/// The header and a jump end here. Up to here every script has the same bytes.
constexpr int32_t kScriptEntryEnd =
    core::kFirstStepAddress + sizeof(core::StepHeader) + 3 * sizeof(int32_t);

struct PlacedScript {
  /// These go to core::kScriptAddress, and end by kScriptEntryEnd.
  std::vector<uint32_t> entry;
  int32_t restAddress;
  std::vector<uint32_t> rest;
};

/// `words` are a script as it would lie at core::kScriptAddress.
PlacedScript placeNear(std::span<const uint32_t> words);
/// Gives nothing if the script leaves no room for the jump.
std::optional<PlacedScript> placeFar(std::span<const uint32_t> words);

/// From the first step after any such jump, to the end of the Halt.
struct ScriptText {
  int32_t first;
  int32_t end;
};

/// Where the script lies that a core with this memory would run.
ScriptText scriptTextIn(std::span<const std::byte> memory);

} // namespace npuvae::device
