#include "compiler/schedule/sweep_routing.h"

#include <algorithm>

namespace npuvae::schedule {
namespace {

using namespace core;
using device::kCoreRows;
using overlay::kActivations;
using overlay::kWeights;
using BufferId = MemtilePlan::BufferId;

constexpr int kChunkSlots = 4;
constexpr int64_t kPieceQuads = kPiecePixels / kQuadPixels;

/// Puts [plane][quad][block] as [block][quad].
Pattern quadsIntoBlocks(int64_t planes, int64_t quads, int64_t blockBytes) {
  return {contiguous(kQuadBytes), every(blockBytes, kPlaneBlocks), every(kQuadBytes, quads),
          every(kPlaneBlocks * blockBytes, planes)};
}

/// Turns planes of one row of keys into weights, where the keys are the outputs.
Pattern keysIntoWeights(int64_t planes) {
  return quadsIntoBlocks(planes, kPieceQuads, kPiecePixels * kBlockBytes);
}

class Router {
public:
  Router(const SweepPlan &plan, int64_t stripTiles, int resultSlots, int residentSlots)
      : plan_(plan), sweep_(plan.sweep), chunkBytes_(plan.rings.chunk(Fifo::Activations)),
        stripTiles_(stripTiles), resultSlots_(resultSlots), residentSlots_(residentSlots) {}

  std::optional<MemtileProgram> run() {
    // Junk that pads a chunk is read from beyond its buffer, so these come first.
    addInputBuffers();
    routeWeights();
    for (size_t term = 0; term < plan_.terms.size(); ++term)
      routeOncePerTile(plan_.terms[term], inputs_[term]);
    const int64_t products = sweep_.source == Source::Attend ? 1 : plan_.products;
    for (int64_t product = 0; product < products; ++product)
      routePass();
    if (sweep_.store && !routeResults(*sweep_.store))
      return std::nullopt;
    return memtile_.assign();
  }

private:
  void addInputBuffers() {
    int64_t unitBytes = sweep_.steps.addends * plan_.addend.unitBytes();
    if (!sweep_.isProduct())
      unitBytes += sweep_.sourceGrids() * plan_.source.unitBytes();
    for (const TermPlan &input : plan_.terms) {
      const int64_t planeBytes = kPlaneBlocks * input.memtileBlockBytes;
      const int reads = static_cast<int>(plan_.products / plan_.stages);
      if (const std::optional<Gather> &staging = input.staged) {
        unitBytes = std::max(unitBytes, staging->unitBytes());
        inputs_.push_back(
            memtile_.addStaging(staging->passes * staging->planesPerPass * planeBytes, reads));
      } else if (plan_.tiling.resident) {
        inputs_.push_back(memtile_.addRing(input.slabPlanes * planeBytes, residentSlots_, reads));
      } else {
        inputs_.push_back(memtile_.addRing(input.slabPlanes * planeBytes, 2));
      }
    }
    if (unitBytes > 0)
      bf16Ring_ = memtile_.addRing(kCoreRows * unitBytes, 2);
  }

  void routeWeights() {
    const int64_t chunkBytes = plan_.rings.chunk(Fifo::Weights);
    const auto routePlanes = [&](int64_t planes, bool areKeys) {
      const Pattern linear = {contiguous(planes * kPackedPieceBytes)};
      const BufferId ring = memtile_.addRing(planes * kPackedPieceBytes, kChunkSlots);
      memtile_.write(kWeights.memtileIn, ring, areKeys ? keysIntoWeights(planes) : linear);
      memtile_.read(kWeights.memtileOut, ring, linear);
    };
    if (sweep_.source == Source::Attend) {
      routePlanes(plan_.terms[0].planes(), true);
      routePlanes(plan_.passes, false);
    } else if (sweep_.source == Source::Multiply) {
      routePlanes(chunkBytes / kPackedPieceBytes, !sweep_.transposedWeights);
    } else if (plan_.tiling.keepsWeights) {
      routeKeptWeights();
    } else if (chunkBytes > 0) {
      routeChunks(memtile_, kWeights, chunkBytes);
    }
  }

  /// In two halves, so that one is fetched again while the cores read the other.
  void routeKeptWeights() {
    const int reads = static_cast<int>(plan_.tilesPerWeightFetch(stripTiles_));
    const int64_t firstHalf = roundUp(plan_.weightBytes() / 2, device::kWordBytes);
    for (const int64_t bytes : {firstHalf, plan_.weightBytes() - firstHalf}) {
      const BufferId half = memtile_.addRing(bytes, 1, reads);
      memtile_.write(kWeights.memtileIn, half, {contiguous(bytes)});
      memtile_.read(kWeights.memtileOut, half, {contiguous(bytes)});
    }
  }

  /// Several grids share a slot, so that their pieces can reach the cores in turn.
  void routeGather(const Gather &gather, int64_t grids = 1) {
    const Window &window = gather.window;
    memtile_.write(kActivations.memtileIn, bf16Ring_,
                   {contiguous(window.columns * kPixelBytes),
                    every(gather.pitch * kPixelBytes, window.rows),
                    every(gather.parts() * gather.unitBytes(), grids * gather.planesPerPass)});
    memtile_.read(kActivations.memtileOut, bf16Ring_,
                  {contiguous(chunkBytes_ / kCoreRows),
                   every(gather.unitBytes(), grids * kCoreRows),
                   every(gather.pieceBytes, gather.unitPieces)});
  }

  void fetchSlab(const TermPlan &input, BufferId buffer) {
    memtile_.write(kActivations.memtileIn, buffer,
                   quadsIntoBlocks(input.slabPlanes, input.rows * input.pitch / kQuadPixels,
                                   input.memtileBlockBytes));
  }

  void deliverBlocks(const TermPlan &input, BufferId buffer, int64_t blocks) {
    const int64_t rowBytes = input.pitch * kBlockBytes;
    if (input.coreRowBytes == rowBytes) {
      memtile_.read(kActivations.memtileOut, buffer,
                    {contiguous(chunkBytes_), every(input.chunkBlocks * input.memtileBlockBytes,
                                                    blocks / input.chunkBlocks)});
    } else {
      memtile_.read(kActivations.memtileOut, buffer,
                    {contiguous(input.coreRowBytes),
                     every(rowBytes, input.coreBlockBytes / input.coreRowBytes),
                     every(input.memtileBlockBytes, blocks)});
    }
  }

  void routeOncePerTile(const TermPlan &input, BufferId buffer) {
    if (!input.staged) {
      if (plan_.tiling.resident)
        fetchSlab(input, buffer);
      return;
    }
    const Gather &staging = *input.staged;
    for (int64_t pass = 0; pass < staging.passes; ++pass)
      routeGather(staging);
    const int64_t planeBytes = kPlaneBlocks * input.memtileBlockBytes;
    const int64_t groups = staging.unitPieces * kPiecePixels / kOperandRows;
    for (int row = 0; row < kCoreRows; ++row)
      memtile_.write(
          overlay::resultPath(row).memtileIn, buffer,
          {contiguous(kOperandBytes), every(input.memtileBlockBytes, kPlaneBlocks),
           every(kOperandBytes, groups), every(staging.planesPerPass * planeBytes, staging.passes)},
          row / staging.parts() * planeBytes + row % staging.parts() * groups * kOperandBytes);
  }

  void routePass() {
    if (!sweep_.isProduct())
      return routeGather(plan_.source, sweep_.sourceGrids() + sweep_.steps.addends);
    for (size_t term = 0; term < plan_.terms.size(); ++term) {
      const TermPlan &input = plan_.terms[term];
      if (input.staged || plan_.tiling.resident) {
        deliverBlocks(input, inputs_[term], input.blocks);
        continue;
      }
      for (int64_t plane = 0; plane < input.planes(); plane += input.slabPlanes) {
        fetchSlab(input, inputs_[term]);
        deliverBlocks(input, inputs_[term],
                      std::min(input.blocks, input.slabPlanes * kPlaneBlocks));
      }
    }
    if (sweep_.steps.addends > 0)
      routeGather(plan_.addend, sweep_.steps.addends);
  }

  bool routeResults(Format format) {
    const int64_t pieces = plan_.tiling.pieces();
    const int64_t pieceBytes = kPiecePixels * pixelBytes(format);
    const int64_t slotBytes = plan_.rings.chunk(Fifo::Results);
    // Each piece overwrites the junk that pads the one before.
    Pattern fill = {contiguous(slotBytes), every(pieceBytes, pieces)};
    int64_t phasesPerUnit = 1;
    if (format == Format::Bfp16) {
      fill = {contiguous(kQuadBytes), every(kPlaneBlocks * kQuadBytes, 2),
              every(kQuadBytes, kPlaneBlocks),
              every(kPlaneBlocks * kOperandBytes, pieces * kPiecePixels / kOperandRows)};
    } else if (sweep_.doubles) {
      if (slotBytes != pieceBytes)
        return false;
      phasesPerUnit = 2;
      fill = {contiguous(kPixelBytes), every(2 * kPixelBytes, pieces * kPiecePixels),
              every(kPixelBytes, 2)};
    }
    ResultJoin join(memtile_, phasesPerUnit * pieces * pieceBytes, slotBytes - pieceBytes,
                    resultSlots_);
    for (int64_t unit = 0; unit < plan_.passes * plan_.phases() / phasesPerUnit; ++unit)
      join.route(fill);
    return true;
  }

  const SweepPlan &plan_;
  const Sweep &sweep_;
  int64_t chunkBytes_;
  int64_t stripTiles_;
  int resultSlots_;
  int residentSlots_;
  MemtilePlan memtile_;
  std::vector<BufferId> inputs_;
  BufferId bf16Ring_ = 0;
};

} // namespace

void routeChunks(MemtilePlan &memtile, const overlay::Path &path, int64_t chunkBytes) {
  const BufferId ring = memtile.addRing(chunkBytes, kChunkSlots);
  memtile.write(path.memtileIn, ring, {contiguous(chunkBytes)});
  memtile.read(path.memtileOut, ring, {contiguous(chunkBytes)});
}

ResultJoin::ResultJoin(MemtilePlan &memtile, int64_t unitBytes, int64_t junkBytes, int slots)
    : memtile_(memtile), unitBytes_(unitBytes) {
  // A ring per core: under one shared lock, a fast core could take a slow one's slot.
  for (BufferId &ring : rings_)
    ring = memtile.addRing(unitBytes + junkBytes, slots);
}

void ResultJoin::route(const Pattern &fill) {
  for (int row = 0; row < kCoreRows; ++row) {
    const overlay::Path path = overlay::resultPath(row);
    memtile_.write(path.memtileIn, rings_[row], fill);
    memtile_.read(path.memtileOut, rings_[row], {contiguous(unitBytes_)});
  }
}

std::optional<MemtileProgram> routeSweep(const SweepPlan &plan, int64_t stripTiles) {
  // Attend reads its queries more often than two slots' locks could count.
  const int residentSlots = plan.sweep.source == Source::Attend ? 1 : 2;
  if (auto program = Router(plan, stripTiles, 2, residentSlots).run())
    return program;
  // A product has a whole pass in which to write the last one's results, so one slot will do.
  return plan.sweep.isProduct() ? Router(plan, stripTiles, 1, residentSlots).run() : std::nullopt;
}

} // namespace npuvae::schedule
