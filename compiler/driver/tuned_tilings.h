// Tilings as the tuning database has them.
#pragma once

#include "compiler/schedule/sweep.h"
#include "meta/tuning/tuning_db.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Pass/Pass.h>

namespace npuvae::compiler {

/// The record of a sweep that convolves, with no ranking yet. Sweeps with the same problem take the
/// same tilings, so it also spells out what is fused into the convolution.
meta::TuningRecord emptyRecordFor(const schedule::Sweep &sweep);

/// Its time and workspace are left at 0.
meta::TunedAlgorithm algorithmOf(const schedule::Tiling &tiling);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/driver/passes.pass-decls.inc"

/// The pass with a database that is open already, and that outlives it.
std::unique_ptr<mlir::Pass> createApplyTunedTilings(const meta::TuningDb &database);

} // namespace npuvae::compiler
