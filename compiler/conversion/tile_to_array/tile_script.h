// What a core does for one tile of a sweep, whatever its source.
#pragma once

#include "compiler/conversion/tile_to_array/phase.h"
#include "compiler/dialect/tile/tile.h"

namespace npuvae::lowering {

class SourceLowering;

/// Where a piece lies in the image: it is piece `number` of a tile of `tileWidth`.
struct Place {
  Index number;
  int64_t tileWidth;
  Index left;
  Index top;
};

/// The `channels` operand of a kernel that works on this plane: how many are left from there on.
inline Index channelsFrom(const Index &plane, int64_t channels) {
  return channels - plane * core::kPlaneChannels;
}

/// The same for one of so many planes. It is a constant where all of them are full.
inline Index realChannelsOf(const Index &plane, int64_t planes, int64_t channels) {
  return channels >= planes * core::kPlaneChannels ? core::kPlaneChannels
                                                   : channelsFrom(plane, channels);
}

class TileScript : public ScriptBuilder {
public:
  /// Tiles are numbered [slice][part][down][across].
  TileScript(const ScriptBuilder &script, tile::SweepOp sweep, const schedule::SweepPlan &plan,
             const SourceLowering &source, const Index &tile);

  /// A chunk of a gather has a piece for each core. These give the address of one.
  Index pieceIn(const Index &chunk, const Index &row) const { return chunk + row * quarterBytes_; }
  Index ownPieceIn(const Index &chunk) const { return pieceIn(chunk, coreRow); }
  /// The plane that this core works on in a pass.
  Index ownPlane(const Index &pass, int64_t planesPerPass) const;

  /// The set of a piece's pixels that lie inside the sweep's extent.
  Index pixelsInExtent(const Place &place) const;

  /// Takes the table of this sweep or of a staged one from the weight stream, if it has a table.
  void withTable(tile::SweepOp sweep, llvm::function_ref<void(Index)> use) const;
  void applySteps(tile::SweepOp sweep, const Index &piece, const Index &table) const;
  /// Sets a piece's hidden pixels to zero, and its channels from the count of real ones on.
  void mask(const Index &piece, const Index &visible, const Index &realChannels) const;
  /// This is 0 if the tile's input, with this halo, lies wholly inside the image, and else
  /// positive.
  Index reachesOutside(int64_t halo) const;

  /// Runs the body if the part that is being stored is a low one, or else if it is a high one.
  void ifLowPart(llvm::function_ref<void()> body) const;
  void ifHighPart(llvm::function_ref<void()> body) const;

  /// Applies the steps to this core's piece of that number, gathers its moments, encodes it, and
  /// gives the result slot in which it lies. If the values are split, `lows` is a piece of their
  /// low parts.
  void finish(const Index &piece, const Index &number, const Index &pass, const Index &table,
              const std::optional<Index> &lows = {}) const;

  /// Where several cores share a plane, this one takes the group of rows with this number.
  const Index rowGroup;
  /// The source's own slice, whichever part of it is being stored.
  const Index slice;
  /// The tile's place among the tiles of its slice.
  const Index across;
  const Index down;
  /// The tile's first pixel, which is negative in a border.
  const Index left;
  const Index top;

private:
  /// This is 0 for the low part.
  Index afterLowPart_;
  Index coreTop_;
  int64_t quarterBytes_;
  tile::SweepOp sweep_;
  const schedule::SweepPlan &plan_;
  const SourceLowering &source_;
};

} // namespace npuvae::lowering
