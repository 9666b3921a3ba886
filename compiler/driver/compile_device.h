// The half of the compiler that lies below the op list.
#pragma once

#include "compiler/driver/compile.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/PassManager.h>

namespace npuvae::compiler {

/// Registers the tile and array dialects and what they build on.
void registerDeviceDialects(mlir::DialectRegistry &registry);

/// Makes the passes below the op list, and `--dd-to-array`, known to npuvae-opt.
void registerDevicePasses();

/// From the dd dialect to the verified array dialect.
void buildDevicePipeline(mlir::OpPassManager &passes, Fusion fusion,
                         const meta::TuningDb *tuning = nullptr, const ArrayLimits &limits = {});

/// Its first half, which ends with sweeps that have their tilings.
void buildTilingPipeline(mlir::OpPassManager &passes, Fusion fusion, const meta::TuningDb *tuning);

/// Its second half.
void buildLoweringPipeline(mlir::OpPassManager &passes, const ArrayLimits &limits = {});

/// Encodes the result of that pipeline.
llvm::FailureOr<device::DeviceProgram> emitDeviceProgram(mlir::ModuleOp module,
                                                         const ArrayLimits &limits = {});

} // namespace npuvae::compiler
