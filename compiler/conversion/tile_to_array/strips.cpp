#include "compiler/conversion/tile_to_array/strips.h"

#include "device/timing.h"

namespace npuvae::lowering {
namespace {

/// A megabyte of instructions is worth about half a millisecond.
constexpr double kStripPrice = timing::fromMicroseconds(0.2);

/// With fewer strips than this, a second phase costs more than it can save.
constexpr int64_t kStripsWorthAPhase = 256;

struct Filling {
  llvm::SmallVector<StripBlock, 2> blocks;
  double price;
};

double priceOf(const StripBlock &block, const schedule::SweepCost &cost) {
  const int64_t strips = block.grid().count();
  const schedule::Estimate estimate = cost.of(strips, block.shape.tiles);
  return estimate.withDramPrice() - estimate.earlyCycles +
         kStripPrice * static_cast<double>(strips);
}

Filling cheapestBlock(StripBlock block, llvm::ArrayRef<StripShape> shapes,
                      const schedule::SweepCost &cost) {
  Filling best{{}, std::numeric_limits<double>::infinity()};
  for (const StripShape &shape : shapes) {
    if (block.columns.count % shape.tilesAcross() != 0 || block.rows.count % shape.tilesDown() != 0)
      continue;
    block.shape = shape;
    if (const double price = priceOf(block, cost); price < best.price)
      best = {{block}, price};
  }
  return best;
}

} // namespace

llvm::SmallVector<StripBlock, 2> fillWithStrips(const StripBlock &rectangle,
                                                llvm::ArrayRef<StripShape> shapes,
                                                const schedule::SweepCost &cost) {
  Filling best = cheapestBlock(rectangle, shapes, cost);
  if (best.blocks.front().grid().count() < kStripsWorthAPhase)
    return best.blocks;
  for (const StripShape &shape : shapes) {
    StripBlock bulk = rectangle;
    StripBlock rest = rectangle;
    bulk.shape = shape;
    Range StripBlock::*const line = shape.runsDown ? &StripBlock::rows : &StripBlock::columns;
    const auto [first, count] = rectangle.*line;
    const int64_t left = count % shape.tiles;
    if (left == 0 || left == count)
      continue;
    bulk.*line = {first, count - left};
    rest.*line = {first + count - left, left};
    const Filling ofRest = cheapestBlock(rest, shapes, cost);
    if (const double price = priceOf(bulk, cost) + ofRest.price; price < best.price)
      best = {{bulk, ofRest.blocks.front()}, price};
  }
  return best.blocks;
}

} // namespace npuvae::lowering
