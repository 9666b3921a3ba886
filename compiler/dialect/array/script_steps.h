#pragma once

#include "device/core_abi.h"

#include <llvm/ADT/SmallVector.h>

#include <vector>

namespace npuvae::array {

/// A step of a script before it has an address. Steps name each other by their place in the list.
struct ScriptStep {
  /// A constant, or the result of a step.
  struct Operand {
    int64_t value;
    bool isResult = false;

    static Operand resultOf(size_t step) { return {static_cast<int64_t>(step), true}; }
    bool is(int64_t constant) const { return !isResult && value == constant; }
  };

  /// A Repeat stands before its body here, and has its count alone. A skip has no target yet.
  core::Opcode opcode;
  llvm::SmallVector<Operand, 4> operands;
  /// For those two: the first step after the body.
  size_t bodyEnd = 0;
};

/// Drops the arithmetic that nothing uses, and gives each remaining step its address and its uses.
std::vector<uint32_t> layOutScript(std::vector<ScriptStep> steps, const core::ScriptHeader &header);

} // namespace npuvae::array
