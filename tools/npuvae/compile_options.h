#pragma once

#include "compiler/driver/compile.h"
#include "tools/npuvae/commands.h"

namespace npuvae::tool {

compiler::CompileOptions optionsFrom(const LoweringArguments &arguments);

} // namespace npuvae::tool
