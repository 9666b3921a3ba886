// A closed-form estimate of a sweep's time, quick enough to rank hundreds of tilings for each
// layer. Published times come from the simulator's cycle model instead.
#pragma once

#include "compiler/schedule/sweep_plan.h"

namespace npuvae::schedule {

/// The whole job, with a price added for its DRAM traffic.
double estimateCycles(const SweepPlan &plan);

// A source adds up its Source::coreCycles from these.

/// Copying or narrowing one piece, with the script's steps around that.
constexpr double kMovePieceCycles = 300;

/// The time that one chunk of this ring takes on its stream.
double chunkCycles(const SweepPlan &plan, core::Fifo fifo);

/// One piece from its source to its store, if the source works `sourceCycles` on it and takes
/// `sourceChunks` chunks of activations for it.
double pieceCycles(const SweepPlan &plan, double sourceCycles, int64_t sourceChunks);

/// Applying the steps to one piece of a staged term, and encoding it.
double stagedPieceCycles(const Steps &steps);

/// One call of the matrix kernel that sums over this many blocks times taps.
double multiplyCycles(const SweepPlan &plan, int64_t taps);

} // namespace npuvae::schedule
