#pragma once

#include "compiler/dialect/array/walker.h"

#include <vector>

namespace npuvae::array {

/// The words that a core finds at core::kScriptAddress. Whatever follows from the values outside
/// the script, as the walker has them now, is folded away.
llvm::FailureOr<std::vector<uint32_t>> assembleScript(ScriptOp script, const Walker &outside);

} // namespace npuvae::array
