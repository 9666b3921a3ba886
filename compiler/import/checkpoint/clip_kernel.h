// The weights of convolutions over clips, and rearrangements that are spelled as such.
#pragma once

#include "compiler/support/array.h"

namespace npuvae::importer {

/// So many frames of a square of pixels.
struct ClipBlock {
  int64_t frames;
  int64_t side;

  int64_t size() const { return frames * side * side; }
};

struct ClipKernel {
  /// [out, in, frames, side, side]
  compiler::Floats weights;
  compiler::Floats bias;
  /// Whether it stands for a rearrangement, which should not round.
  bool onlyMoves = false;

  /// Output i is the input channel `sources[i]`.
  static ClipKernel selecting(int64_t inputs, llvm::ArrayRef<int64_t> sources);
  /// With the block as its stride, this makes channels of each block as [channel][frame][row]
  /// [column], and takes the means of equal runs of them.
  static ClipKernel averaging(int64_t inputs, int64_t outputs, ClipBlock block);

  int64_t outputs() const { return weights.shape()[0]; }
  int64_t frames() const { return weights.shape()[2]; }
  int64_t side() const { return weights.shape()[3]; }

  ClipKernel withOutputs(int64_t first, int64_t count) const;
  ClipKernel withOutputs(llvm::ArrayRef<int64_t> picked) const;

  /// With the block as its stride, the result does this convolution, and then makes channels of
  /// each block as `averaging` does.
  ClipKernel gatheringBlocks(ClipBlock block) const;
};

/// Of channels that hold blocks as [channel][frame][row][column], those of one frame, in the order
/// [row][column][channel].
std::vector<int64_t> channelsOfFrame(int64_t channels, ClipBlock block, int64_t frame);

} // namespace npuvae::importer
