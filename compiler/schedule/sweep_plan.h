// Everything that follows from a sweep and a tiling: counts, chunk sizes and core memory.
#pragma once

#include "compiler/schedule/sweep.h"

namespace npuvae::schedule {

/// BF16 planes on their way to the cores. A pass has four units, one per core, and every chunk
/// of the activation stream carries the next piece of each.
struct Gather {
  int64_t planesPerPass;
  int64_t passes;
  int64_t unitPieces;
  /// What arrives for a piece: less than a piece for upsampling.
  int64_t pieceBytes = core::kPieceBytes;
  /// Pixels per row in the memtile.
  int64_t pitch;
  Window window;

  int64_t parts() const { return device::kCoreRows / planesPerPass; }
  int64_t unitBytes() const { return unitPieces * pieceBytes; }
};

struct TermPlan {
  /// Of the input channels: in all, per chunk of activations, and per chunk of weights.
  int64_t blocks;
  int64_t chunkBlocks;
  int64_t weightBlocks;
  /// The input tile, [block][row][pixel], in the memtile and in a core.
  int64_t rows;
  int64_t pitch;
  int64_t memtileBlockBytes;
  int64_t coreRowBytes;
  int64_t coreBlockBytes;
  std::optional<Gather> staged;
  /// Of an input that is not staged: the planes that pass through the memtile together.
  int64_t slabPlanes = 0;

  int64_t planes() const { return ceilDiv(blocks, core::kPlaneBlocks); }
};

/// The three rings of a core. One that moves no bytes is not used.
struct CoreRings {
  core::ScriptHeader header{};
  std::array<int64_t, core::kFifos> chunkBytes{};

  const core::Ring &ring(core::Fifo fifo) const { return header.rings[static_cast<int>(fifo)]; }
  int64_t chunk(core::Fifo fifo) const { return chunkBytes[static_cast<int>(fifo)]; }
  void set(core::Fifo fifo, int64_t address, int64_t bytes, int64_t slotBytes, int64_t slots);
};

/// Hands out a core's memory from the first free address.
class CoreMemory {
public:
  int64_t take(int64_t bytes);
  void takeRing(CoreRings &rings, core::Fifo fifo, int64_t chunkBytes);
  bool overflows() const;

private:
  int64_t next_ = core::kFirstBufferAddress;
};

struct SweepPlan {
  Sweep sweep;
  Tiling tiling;
  int64_t tilesDown;
  int64_t tilesAcross;
  int64_t passes;
  /// How often a tile's inputs are multiplied: once per pass and pixel phase, or per row of keys.
  int64_t products = 0;
  /// Attend fetches its keys in this many stages, since one shim task cannot reach them all.
  int64_t stages = 1;

  /// Of a source that loads BF16, and of each addend.
  Gather source;
  Gather addend;
  std::vector<TermPlan> terms;
  /// Per result slot that goes to staging.
  int64_t stagedPiecesPerSlot = 1;
  /// Per tile.
  int64_t weightChunks = 0;

  CoreRings rings;
  int64_t momentsAddress = 0;
  /// The fp32 sums. The result ring's slots lie on their first pieces.
  int64_t workAddress = 0;
  /// A softmax keeps peaks and totals for each piece, and a spare one. Attend also has scores.
  int64_t peaksAddress = 0;
  int64_t totalsAddress = 0;
  int64_t scoresAddress = 0;
  int64_t spareAddress = 0;

  /// One window per grid that the sweep reads as activations: the source or terms, then addends.
  std::vector<Window> fetches;
  /// Whether the fetches take turns, a pass each, rather than following one another.
  bool fetchesAlternate = false;
  std::optional<Window> store;

  int64_t tiles() const { return sweep.slicing.count() * tilesDown * tilesAcross; }
  /// Each of these has a strip, and so has moments to hand in.
  int64_t workingColumns() const { return std::min<int64_t>(tiles(), device::kColumns); }
  /// A strip is tiles side by side that one column takes as one task. Gives the most tiles, up to
  /// a limit, that take the same rounds and columns as single tiles do.
  int64_t longestStrip(int64_t limit = device::kMaxIterations) const;
  int64_t tilesPerWeightFetch(int64_t stripTiles) const;
  /// What one row of cores receives for a tile.
  int64_t weightBytes() const { return weightChunks * rings.chunk(core::Fifo::Weights); }
  int64_t phases() const { return sweep.doubles ? 4 : 1; }
  /// Attend's value planes per chunk of weights.
  int64_t valuePlanesPerChunk() const { return tiling.blocks / core::kPlaneBlocks; }
};

/// Gives nothing if the tiling does not suit the sweep or overflows a core's memory.
std::optional<SweepPlan> planSweep(const Sweep &sweep, const Tiling &tiling);

/// The blocks that a product sums over: whole planes, unless constant weights need less than one.
int64_t summedBlocks(const Sweep &sweep, const Term &term);

} // namespace npuvae::schedule
