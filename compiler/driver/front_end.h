// The half of the compiler that lies between the importers and the op list.
#pragma once

#include "compiler/driver/compile.h"

#include <mlir/Pass/PassManager.h>

namespace npuvae::compiler {

/// From the importer's primitive ops to the dd dialect, on a module.
void buildFrontEndPipeline(mlir::OpPassManager &passes, const CompileOptions &options = {});

/// Makes these passes, and `--nn-to-dd` for all of them, known to npuvae-opt.
void registerFrontEndPasses();

} // namespace npuvae::compiler
