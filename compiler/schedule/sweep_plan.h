// Everything that follows from a sweep and a tiling: counts, chunk sizes and core memory.
#pragma once

#include "compiler/schedule/sweep.h"

namespace npuvae::schedule {

/// BF16 planes on their way to the cores. What one core takes in one pass is a unit, and every
/// chunk of the activation stream carries the next piece of each of the four units.
struct Gather {
  int64_t planesPerPass;
  int64_t passes;
  int64_t unitPieces;
  /// The bytes that arrive for one piece. For upsampling they are fewer than a piece has.
  int64_t pieceBytes = core::kPieceBytes;
  /// The pixels of a row in the memtile.
  int64_t pitch;
  Window window;
  /// With 2, the window holds a low plane after each high one, and a core gets a chunk of each.
  int64_t parts = 1;
  /// A unit's last piece ends in this much junk, which takes no room in the memtile.
  int64_t overhangBytes = 0;

  int64_t coresPerPlane() const { return device::kCoreRows / planesPerPass; }
  int64_t unitBytes() const { return unitPieces * pieceBytes - overhangBytes; }
};

/// One term of a product on its way to the cores.
struct TermPlan {
  /// The blocks of input channels in all, in a chunk of activations, and in a chunk of weights.
  int64_t blocks;
  int64_t chunkBlocks;
  int64_t weightBlocks;
  /// The input tile is [block][row][pixel], in the memtile and in a core.
  int64_t rows;
  int64_t pitch;
  int64_t memtileBlockBytes;
  int64_t coreRowBytes;
  int64_t coreBlockBytes;
  /// A DMA moves words. So rows that are a byte short of whole ones are read as if they had it, and
  /// each arrives a byte earlier in its place than the last. The first starts this far in.
  int64_t driftBytes = 0;
  /// How a staged term reaches the cores that encode it.
  std::optional<Gather> staged;
  /// A term that is not staged passes through the memtile in slabs of this many planes.
  int64_t slabPlanes = 0;

  /// From a pixel to the one below it, in a core.
  int64_t coreRowStep() const { return coreRowBytes - (driftBytes > 0 ? 1 : 0); }
  int64_t planes() const { return ceilDiv(blocks, core::kPlaneBlocks); }
};

/// A window of a grid that the shim sends to the cores as activations.
struct Fetch {
  Window window;
  Format format = Format::Bf16;
  /// Whether it comes whole at the start of a tile, rather than a turn in each pass.
  bool comesOnce = false;
};

/// The three rings of a core. A ring whose chunks have no bytes is not used.
struct CoreRings {
  core::ScriptHeader header{};
  std::array<int64_t, core::kFifos> chunkBytes{};

  const core::Ring &ring(core::Fifo fifo) const { return header.rings[static_cast<int>(fifo)]; }
  int64_t chunk(core::Fifo fifo) const { return chunkBytes[static_cast<int>(fifo)]; }
  void set(core::Fifo fifo, int64_t address, int64_t bytes, int64_t slotBytes, int64_t slots);
};

/// Hands out a core's memory from both ends, so that what a kernel reads side by side can lie in
/// different banks.
class CoreMemory {
public:
  enum End : uint8_t { Bottom, Top };

  int64_t take(int64_t bytes, End end = Bottom);
  void takeRing(CoreRings &rings, core::Fifo fifo, int64_t chunkBytes, End end = Bottom);
  bool overflows() const { return bottom_ > top_; }

private:
  int64_t bottom_ = core::kFirstBufferAddress;
  int64_t top_ = int64_t{core::kBanks} * core::kBankBytes;
};

/// The tiles along one axis whose input lies wholly inside the image.
struct InnerTiles {
  int64_t first;
  int64_t count;
};

struct SweepPlan {
  Sweep sweep;
  Tiling tiling;
  int64_t tilesDown;
  int64_t tilesAcross;
  int64_t passes;
  /// All tiles are computed once for each slice. The windows shift, and the script knows the slice.
  /// Each of the source's own slices counts once for each part that is stored.
  int64_t slices = 1;
  /// A tile's fetches and weights come as this many shim tasks, where one cannot reach them all.
  int64_t segments = 1;

  /// A pixelwise source fills this in.
  Gather gather;
  /// A product fills these in. It multiplies its terms `products` times for each tile.
  std::vector<TermPlan> terms;
  int64_t products = 0;

  /// The source's fetches come first, and then one for each addend.
  std::vector<Fetch> fetches;
  /// Whether the fetches take turns, a pass each, rather than following one another.
  bool fetchesAlternate = false;
  std::optional<Window> store;
  /// A core takes this many chunks of weights for one tile.
  int64_t weightChunks = 0;

  CoreRings rings;
  int64_t momentsAddress = 0;
  /// The fp32 sums lie here, and the result ring's slots lie on their first pieces.
  int64_t workAddress = 0;
  /// The source's own memory starts here.
  int64_t ownAddress = 0;

  int64_t tiles() const { return slices * tilesDown * tilesAcross; }
  /// The columns that get at least one strip, and so have moments to hand in.
  int64_t workingColumns() const { return std::min<int64_t>(tiles(), device::kColumns); }
  int64_t sourceFetches() const { return std::ssize(fetches) - sweep.steps.addends; }
  /// Whether every pixel of every tile lies inside the extent.
  bool tilesFitExactly() const;
  /// For an input that reaches this far beyond a tile on each side: down, then across.
  std::array<InnerTiles, 2> innerTiles(int64_t halo) const;
  /// The window of a tile's own pixels.
  Window tileWindow(int64_t planes, int64_t turns) const;
  /// The gather that gives each core the pixels and planes that it computes. Addends come this way.
  Gather tileGather() const;
  int64_t tilesPerWeightFetch(int64_t stripTiles) const;
  /// The bytes that one row of cores receives for a tile.
  int64_t weightBytes() const { return weightChunks * rings.chunk(core::Fifo::Weights); }
};

/// Gives nothing if the tiling does not suit the sweep or overflows a core's memory.
std::optional<SweepPlan> planSweep(const Sweep &sweep, const Tiling &tiling);

} // namespace npuvae::schedule
