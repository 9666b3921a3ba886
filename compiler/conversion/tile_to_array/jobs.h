// How each op of the tile dialect becomes the phases of one job, or of several.
#pragma once

#include "compiler/conversion/tile_to_array/phase.h"
#include "compiler/conversion/tile_to_array/storage.h"
#include "compiler/support/array_limits.h"

namespace npuvae::lowering {

struct Job {
  std::vector<Phase> phases;
  double cycles;
  std::string tactic;
  int64_t macs = 0;
};

/// Plans the sweep with its tiling, or reports that it has none that fits.
llvm::FailureOr<schedule::SweepPlan> planOf(tile::SweepOp sweep);

/// Grows the layouts of the grids that the sweep touches.
void coverGrids(tile::SweepOp sweep, const schedule::SweepPlan &plan, Storage &storage);

/// One job, or several if the sweep is more than a run can take. They refer to `plan`.
llvm::FailureOr<std::vector<Job>> lowerSweep(tile::SweepOp sweep, const schedule::SweepPlan &plan,
                                             Storage &storage, const compiler::ArrayLimits &limits);

/// Sends out the moments that the phase before it has left in the cores of so many columns. They
/// follow those of the sweep's earlier phases.
Phase flushMoments(tile::SweepOp sweep, const schedule::SweepPlan &plan, int64_t columns,
                   Storage &storage);

/// `gathered` is the plan of the sweep that gave the moments.
llvm::FailureOr<Job> lowerNormTable(tile::NormTableOp norm, const schedule::SweepPlan &gathered,
                                    Storage &storage);

/// One phase in which the memtile hands what one shim channel reads to another, and no core takes
/// part.
std::optional<Job> copyJob(const StripGrid &grid, int64_t pixelsPerStrip, const ShimTask &fetch,
                           const ShimTask &store);

llvm::FailureOr<Job> lowerRegrid(tile::RegridOp regrid, Storage &storage);
llvm::FailureOr<Job> lowerGather(tile::GatherOp gather, Storage &storage);

/// Builds the array.job for a tile op, with all that `inspect` says about it.
void buildJobOp(IndexBuilder &builder, mlir::Operation *op, const Job &job, const Storage &storage,
                Rotation &rotation);

} // namespace npuvae::lowering
