// What the importer and nn-split-frames agree on. No other pass knows about time.
#pragma once

#include <llvm/ADT/StringRef.h>

namespace npuvae::nn {

/// ONNX convolves a video as [batch, channels, time, height, width].
constexpr size_t kVideoRank = 5;
constexpr int64_t kTimeAxis = 2;

/// A unit attribute of the nn.gather that picks the frames for a convolution's taps.
constexpr llvm::StringLiteral kPicksFrames = "nn.picks_frames";

} // namespace npuvae::nn
