#pragma once

#include "device/core_abi.h"

#include <vector>

namespace npuvae::device {

/// Lays out a core's script. Steps and operands are known by their addresses in the core.
class ScriptWriter {
public:
  /// Where the next step will lie.
  int32_t end() const;

  int32_t add(core::Opcode opcode, const std::vector<int32_t> &operands = {});

  /// Ends a loop whose body starts at `first`.
  int32_t repeatFrom(int32_t first, int32_t count);

  static int32_t operandOf(int32_t step, int index);
  void set(int32_t operand, int32_t value);

  /// Makes `step` write its result to `operand`.
  void feed(int32_t step, int32_t operand);
  int spareUses(int32_t step) const;

  /// What a core finds at core::kScriptAddress.
  std::vector<uint32_t> words(const core::ScriptHeader &header) const;

private:
  core::StepHeader headerAt(int32_t step) const;
  void setHeader(int32_t step, const core::StepHeader &header);

  std::vector<uint32_t> steps_;
};

} // namespace npuvae::device
