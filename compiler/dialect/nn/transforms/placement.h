#pragma once

#include "compiler/dialect/nn/nn.h"
#include "support/view.h"

namespace npuvae::nn {

/// Forgets the middle of a very long run of nodes. Each layer that it passes through keeps a copy.
inline void abridge(llvm::SmallVectorImpl<mlir::Location> &nodes) {
  constexpr size_t kKeptAtEachEnd = 64;
  if (nodes.size() > 2 * kKeptAtEachEnd)
    nodes.erase(nodes.begin() + kKeptAtEachEnd, nodes.end() - kKeptAtEachEnd);
}

/// A tensor of the model, as a view of channels-last storage. The questions that it answers are
/// about the elements, so they do not depend on which reshapes and transposes led here.
struct Placement {
  /// An image [batch, height, width, channels] or tokens [batch, count, channels].
  mlir::Value storage;
  /// The model's own shape for the tensor.
  Shape shape;
  View view;
  /// The reshapes and transposes since the storage was written, for the next op to account for.
  llvm::SmallVector<mlir::Location> passedNodes;

  /// Storage that the model sees in its own order, with `shape`.
  static Placement inOrder(mlir::Value storage, Shape shape);

  int64_t batch() const { return shapeOf(storage).front(); }
  int64_t channels() const { return shapeOf(storage).back(); }
  /// Counts one image, not the whole batch.
  int64_t pixels() const { return elementCount(shape) / batch() / channels(); }
  Shape tokensShape() const { return {batch(), pixels(), channels()}; }

  std::optional<Placement> transposed(llvm::ArrayRef<int64_t> permutation) const;

  /// Whether the tensor is the storage in its own order, with the channels as its last axis.
  bool isChannelsLast() const;

  /// Whether it is [batch, height, width, channels], for a height and width that the storage has
  /// or, as tokens, can take.
  bool isImage() const;

  /// Whether it is one matrix [pixels, channels] for each image of the batch.
  bool isTokens() const;

  /// Whether the last axis holds the channels of one pixel, in any order of the other axes.
  bool lastAxisIsChannels() const;

  /// The number of groups, if the last axis spans all pixels of a run of channels in one image.
  std::optional<int64_t> lastAxisAsGroups() const;
};

/// A constant's value for each stored channel, if it varies with nothing else when it is broadcast
/// to a tensor with this shape and view.
std::optional<Floats> perChannel(const Floats &constant, const Shape &shape, const View &view,
                                 int64_t channels);

} // namespace npuvae::nn
