// How each op of the tile dialect becomes the phases of one job.
#pragma once

#include "compiler/conversion/tile_to_array/phase.h"
#include "compiler/conversion/tile_to_array/storage.h"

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

/// The job refers to `plan`.
llvm::FailureOr<Job> lowerSweep(tile::SweepOp sweep, const schedule::SweepPlan &plan,
                                Storage &storage);

/// Sends out the moments that the phase before it has left in the cores.
Phase flushMoments(tile::SweepOp sweep, const schedule::SweepPlan &plan, Storage &storage);

/// `gathered` is the plan of the sweep that gave the moments.
llvm::FailureOr<Job> lowerNormTable(tile::NormTableOp norm, const schedule::SweepPlan &gathered,
                                    Storage &storage);

llvm::FailureOr<Job> lowerRegrid(tile::RegridOp regrid, Storage &storage);

/// Builds the array.job for a tile op, with all that `inspect` says about it.
void buildJobOp(IndexBuilder &builder, mlir::Operation *op, const Job &job, const Storage &storage);

} // namespace npuvae::lowering
