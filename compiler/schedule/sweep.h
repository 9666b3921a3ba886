// A sweep is one job of the array: it computes a grid tile by tile. This is all that scheduling
// needs to know about one, and the choices that it makes.
#pragma once

#include "compiler/schedule/grid.h"
#include "compiler/schedule/slicing.h"

namespace npuvae::schedule {

enum class Source : uint8_t {
  Load,
  Upsample,
  Softmax,
  /// Stores the slices of an image as planes, [plane][slice].
  Unfold,
  /// Stores the channels of an image, [slice][channel], as the slices of a larger one.
  Spread,
  /// A sum of convolutions with constant weights.
  Convolve,
  /// Tokens times other tokens, which travel as weights.
  Multiply,
  /// softmax(queries * keys) * values, with a running softmax.
  Attend,
};

/// What happens to each piece between its source and its store.
struct Steps {
  /// Grids that are added, each of which is one more fetch.
  int64_t addends = 0;
  /// At most one step takes a table from the weight stream.
  bool usesTable = false;
  int64_t cheapSteps = 0;
  int64_t exponentials = 0;

  friend auto operator<=>(const Steps &, const Steps &) = default;
};

/// One BFP16 input of a product.
struct Term {
  /// The channels that are summed over.
  int64_t depth;
  /// A convolution with the upsampling folded in has 2 by 2.
  int64_t tapRows = 1;
  int64_t tapColumns = 1;
  /// The zero border of the input. Without one, the input is larger than the result instead.
  int64_t halo = 0;
  /// If set, the input is BF16 in DRAM, and the cores apply these steps and encode it on chip.
  std::optional<Steps> staged;

  int64_t taps() const { return tapRows * tapColumns; }
  /// By how much an input tile is larger than its tile.
  int64_t extraRows() const { return std::max(2 * halo, tapRows - 1); }
  int64_t extraColumns() const { return std::max(2 * halo, tapColumns - 1); }
  bool isPointwise() const { return extraRows() + extraColumns() == 0; }

  int64_t weightBytesPerBlock() const { return taps() * core::kPlaneChannels * core::kBlockBytes; }

  friend auto operator<=>(const Term &, const Term &) = default;
};

struct Sweep {
  Source source;
  /// Of the result, or of its even pixels if `doubles`, or of one slice.
  Extent extent;
  /// All but the first are pointwise. Attend's one term is the queries.
  std::vector<Term> terms;
  /// Four convolutions give the four pixels of each 2x2 square of the result.
  bool doubles = false;
  /// If not 0, each band of this many planes of the result sums over its own `depth` channels.
  int64_t bandPlanes = 0;
  Slicing slicing;
  /// Multiply's other tokens are Bfp16Transposed.
  bool transposedWeights = false;
  int64_t keys = 0;

  Steps steps;
  std::optional<Format> store;
  /// Zeros that are stored around the result.
  int64_t border = 0;
  bool gathersMoments = false;

  bool isProduct() const { return !terms.empty(); }
  bool isSliced() const { return source == Source::Unfold || source == Source::Spread; }
  /// Whether a slice may start inside a plane, so that a piece comes from two.
  bool straddlesPlanes() const {
    return source == Source::Spread && extent.channels % core::kPlaneChannels != 0;
  }
  /// The grids that arrive for each piece of a source that loads BF16.
  int64_t sourceGrids() const { return straddlesPlanes() ? 2 : 1; }

  /// Of the window that is stored, or else of those that are fetched.
  template <typename Integer>
  Shift<Integer> shiftOf(const Integer &slice, bool isStored) const {
    if (isStored == (source == Source::Unfold))
      return {0, 0, isStored ? slice : slice * extent.channels / core::kPlaneChannels};
    const auto along = [&](const SliceAxis &axis, const Integer &index) {
      return index * axis.step + (slicing.margin() - axis.pad);
    };
    return {along(slicing.down, slicing.downOf(slice)),
            along(slicing.across, slicing.acrossOf(slice)), 0};
  }

  friend auto operator<=>(const Sweep &, const Sweep &) = default;
};

/// A column computes one tile at a time, `planes` planes per pass. Its four cores share out those
/// planes, and where there are fewer than four, also the tile's rows.
struct Tiling {
  /// Of one core.
  int64_t rows;
  int64_t width;
  int64_t planes;
  /// Blocks of the first term's input channels that a core holds at once.
  int64_t blocks = 0;
  /// Whether BFP16 inputs stay in the memtile for all passes, rather than being fetched for each.
  bool resident = false;
  /// Whether constant weights stay in their memtiles for a strip, rather than for one tile.
  bool keepsWeights = false;

  int64_t parts() const { return device::kCoreRows / planes; }
  int64_t tileRows() const { return rows * parts(); }
  int64_t pieces() const { return rows * width / core::kPiecePixels; }
};

} // namespace npuvae::schedule
