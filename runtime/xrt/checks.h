#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace npuvae::runtime {

enum class Verdict : uint8_t {
  Fine,
  /// Works, but may not for every model.
  Warning,
  Failed,
  /// An earlier check must pass first.
  Skipped,
};

struct MachineCheck {
  std::string subject;
  Verdict verdict;
  /// What was found and, unless that is fine, the remedy.
  std::string finding;
};

/// Everything that the xrt back end needs, from the hardware up.
std::vector<MachineCheck> checkMachine();

} // namespace npuvae::runtime
