// What a source adds to its sweep's job: the grids that it fetches, its weights and its script.
// Each source has one file in `sources`. Its plan, routes and cost are in
// compiler/schedule/sources.
#pragma once

#include "compiler/conversion/tile_to_array/storage.h"
#include "compiler/conversion/tile_to_array/tile_script.h"

namespace npuvae::lowering {

/// A leg before it is fitted to a descriptor.
struct Transfer {
  Leg leg;
  /// What it moves before the next leg of the chain has its turn, and how the turns move on.
  schedule::Pattern turn;
  schedule::Pattern acrossTurns;
};

/// What each row of cores receives on the weight stream for one tile, in order.
using WeightTransfers = std::array<std::vector<Transfer>, device::kCoreRows>;

class SourceLowering {
public:
  SourceLowering(mlir::Operation *source, const schedule::SweepPlan &plan)
      : sweep_(llvm::cast<tile::SweepOp>(source->getParentOp())), plan_(plan) {}
  virtual ~SourceLowering() = default;

  /// The grid that the source's fetch of this number reads.
  virtual mlir::Value fetchedGrid(int64_t fetch) const = 0;

  /// Grows the layouts of the grids that travel as weights, if any do.
  virtual void coverWeights(Storage &storage) const {}
  virtual WeightTransfers weights(Storage &storage) const = 0;

  /// Writes what a core does for one tile. It takes chunks in the order in which the source's
  /// routes send them, and hands each piece to TileScript::finish.
  virtual void writeTile(const TileScript &tile) const = 0;

  /// The set of a piece's pixels that are real. The others are encoded as zeros and left out of
  /// moments.
  virtual Index visiblePixels(const TileScript &tile, const Place &place) const {
    return plan_.tilesFitExactly() ? core::kAllPixels : tile.pixelsInExtent(place);
  }

  /// Multiplications as the op list counts them, so an upsampling counts as if it were not folded.
  virtual int64_t macs() const = 0;

protected:
  tile::SweepOp sweep() const { return sweep_; }
  const schedule::SweepPlan &plan() const { return plan_; }

  /// Adds a step's table, if this sweep has one: a chunk for each pass of the gather.
  void addTable(WeightTransfers &weights, tile::SweepOp owner, const schedule::Gather &gather,
                Storage &storage) const;

private:
  tile::SweepOp sweep_;
  const schedule::SweepPlan &plan_;
};

/// The lowering of this sweep's source. It refers to `plan`.
std::unique_ptr<SourceLowering> lowerSourceOf(tile::SweepOp sweep, const schedule::SweepPlan &plan);

// lowerSourceOf does not compile unless every source op of the dialect has one of these.
std::unique_ptr<SourceLowering> lowerSource(tile::AttendOp op, const schedule::SweepPlan &plan);
std::unique_ptr<SourceLowering> lowerSource(tile::ConvolveOp op, const schedule::SweepPlan &plan);
std::unique_ptr<SourceLowering> lowerSource(tile::LoadOp op, const schedule::SweepPlan &plan);
std::unique_ptr<SourceLowering> lowerSource(tile::MultiplyOp op, const schedule::SweepPlan &plan);
std::unique_ptr<SourceLowering> lowerSource(tile::NormalizeOp op, const schedule::SweepPlan &plan);
std::unique_ptr<SourceLowering> lowerSource(tile::SoftmaxOp op, const schedule::SweepPlan &plan);
std::unique_ptr<SourceLowering> lowerSource(tile::SpreadOp op, const schedule::SweepPlan &plan);
std::unique_ptr<SourceLowering> lowerSource(tile::UnfoldOp op, const schedule::SweepPlan &plan);
std::unique_ptr<SourceLowering> lowerSource(tile::UpsampleOp op, const schedule::SweepPlan &plan);

} // namespace npuvae::lowering
