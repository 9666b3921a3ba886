// Activations in DRAM. A grid is stored as [row][plane][pixel][32 channels], so that what one core
// computes for a row of its tile is one long run.
#pragma once

#include "compiler/schedule/pattern.h"
#include "compiler/schedule/slicing.h"
#include "device/core_abi.h"
#include "support/integer_math.h"

namespace npuvae::schedule {

/// One image, or tokens laid out in rows of one piece. Only the last row may be short.
struct Extent {
  int64_t pixels;
  int64_t width;
  int64_t channels;

  int64_t rows() const { return ceilDiv(pixels, width); }
  int64_t planes() const { return ceilDiv(channels, core::kPlaneChannels); }

  friend auto operator<=>(const Extent &, const Extent &) = default;
};

/// A quad is four pixels. A DMA moves words, and four 9-byte blocks are the fewest that fill them.
constexpr int64_t kQuadPixels = 4;
constexpr int64_t kQuadBytes = kQuadPixels * core::kBlockBytes;

enum class Format : uint8_t {
  /// Whatever lies outside the extent, in pixels or channels, is junk.
  Bf16,
  /// A plane's row is [quad][block][4 pixels]. The planes and pieces that the extent touches, and
  /// the border, are zero outside it.
  Bfp16,
  /// Tokens whose blocks run along the pixels: a piece is [8 pixels][32 channels] blocks.
  Bfp16Transposed,
};

/// How a grid holds split values. Each plane is followed by its other parts, [plane][part]. Summing
/// the products of a left operand's three with a right operand's gives all but low times low.
enum class Parts : uint8_t { Whole, HighLow, HighLowHigh, HighHighLow };

constexpr int64_t countOf(Parts parts) {
  return parts == Parts::Whole ? 1 : parts == Parts::HighLow ? 2 : 3;
}

/// Which of several parts is the low one.
constexpr int64_t lowIndexOf(Parts parts) {
  return parts == Parts::HighHighLow ? 2 : 1;
}

/// The channels that a product of such operands sums over, if the tensors have `depth`.
constexpr int64_t summedDepth(int64_t depth, Parts parts) {
  return parts == Parts::Whole ? depth : roundUp(depth, core::kPlaneChannels) * countOf(parts);
}

constexpr int64_t pixelBytes(Format format) {
  return format == Format::Bf16 ? core::kPixelBytes : core::kPlaneBlocks * core::kBlockBytes;
}

/// The region of a grid that one tile touches. It moves on from tile to tile.
struct Window {
  /// How far above and left of its tile the window starts.
  int64_t margin = 0;
  int64_t rows;
  int64_t columns;
  int64_t rowsPerTile;
  int64_t columnsPerTile;
  /// The window takes `planes` planes in each turn, and the next ones in the next turn, unless it
  /// `rereads` the same.
  int64_t planes;
  int64_t turns = 1;
  bool rereads = false;
  /// With 2, the window takes all its turns on the even rows and then again on the odd ones.
  int64_t rowParities = 1;
  /// How often all of that happens.
  int64_t repeats = 1;

  /// Its rows, columns and planes lie this far apart in the grid.
  int64_t rowStep = 1;
  int64_t columnStep = 1;
  int64_t planeStep = 1;
  int64_t firstPlane = 0;
  SliceShift shift;
  /// If set, what it calls rows are the grid's planes, and the other way round.
  bool isTransposed = false;

  /// Makes the window take the pixels of one slice of a strided image.
  void strideOver(const Slicing &slicing);
  /// Makes the window take the planes of one slice, in a grid whose planes are [plane][slice].
  void interleave(int64_t slices);

  int64_t pixelsMoved() const { return rows * columns * planes * turns * rowParities * repeats; }
};

/// Grows to hold whatever is read or written, so that no tile needs descriptors of its own.
///
/// Where a shim could not step from row to row, the grid is cut into panels: ranges of columns that
/// are stored one after the other, each like a narrower grid. They overlap, so that every window
/// lies in one of them. A tile in the overlap is computed once for each.
class GridLayout {
public:
  GridLayout(const Extent &extent, Format format, Parts parts = Parts::Whole)
      : format_(format), rows_(extent.rows()), columns_(extent.width),
        planes_(extent.planes() * countOf(parts)) {}

  void cover(const Window &window, int64_t tilesDown, int64_t tilesAcross, int64_t slices);
  void cover(int64_t rows, int64_t planes);

  /// For a grid whose rows something other than a sweep reads or writes.
  void keepWhole() { isKeptWhole_ = true; }
  /// Cuts the grid into panels if it must and can. It has to be covered by now.
  void fitSteps(int64_t stepBytes);

  int64_t panels() const { return panels_; }
  /// The columns that are each panel's own, counted from the left of the margin. 0 if it is whole.
  int64_t panelColumns() const { return panelColumns_; }
  int64_t margin() const { return margin_; }
  /// The panel that holds all of the window of a tile in this column of tiles.
  int64_t panelOf(const Window &window, int64_t tileColumn) const;
  /// Whether anything may read from this panel what that window writes.
  bool isReadFrom(int64_t panel, const Window &window, int64_t tileColumn) const;

  int64_t planeBytes() const;
  int64_t rowBytes() const { return planes_ * planeBytes(); }
  int64_t rowBytes(const Window &window) const {
    return window.isTransposed ? planeBytes() : rowBytes();
  }
  int64_t planeBytes(const Window &window) const {
    return window.isTransposed ? rowBytes() : planeBytes();
  }
  int64_t bytes() const { return panels_ * panelBytes(); }
  int64_t pixelBytes() const { return schedule::pixelBytes(format_); }

  /// The byte at which the pixel lies that is `margin` above and left of the grid's first, or would
  /// lie if this panel reached so far.
  int64_t originOffset(int64_t margin, int64_t panel = 0) const {
    return (margin_ - margin) * (rowBytes() + pixelBytes()) + panel * panelBytes() +
           (overhang() - panel * panelColumns_) * pixelBytes();
  }

  Pattern oneTurn(const Window &window) const;
  Pattern acrossTurns(const Window &window) const;

private:
  int64_t panelBytes() const { return (margin_ + rows_) * rowBytes(); }
  /// A window that starts in a panel's own columns ends less than this far beyond them. A window
  /// that writes any of those may stick out as far again, on either side.
  int64_t overhang() const { return panels_ > 1 ? widestWindow_ : 0; }
  /// Counted from the left of the margin.
  int64_t firstColumnOf(const Window &window, int64_t tileColumn) const {
    return margin_ - window.margin + tileColumn * window.columnsPerTile;
  }

  Format format_;
  int64_t margin_ = 0;
  int64_t rows_;
  int64_t columns_;
  int64_t planes_;

  /// In whole quads, and over all slices.
  int64_t widestWindow_ = 0;
  /// The most rows that a window passes in one step.
  int64_t longestStep_ = 1;
  bool isKeptWhole_ = false;
  int64_t panels_ = 1;
  int64_t panelColumns_ = 0;
};

} // namespace npuvae::schedule
