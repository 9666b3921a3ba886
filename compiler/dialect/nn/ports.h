// The attributes of a model's arguments and results. They last through the passes, down to dd.
#pragma once

#include <llvm/ADT/StringRef.h>

namespace npuvae::nn {

// What a source says of a port. All may be left out.

constexpr llvm::StringLiteral kPortName = "nn.name";
/// A unit attribute. The IR holds its values as floats.
constexpr llvm::StringLiteral kUint8Port = "nn.uint8";
/// An integer. Such an input is standard normal noise, which the host draws from that seed.
constexpr llvm::StringLiteral kNoiseSeed = "nn.noise_seed";

// What the passes leave to the host. With none of them, the port is the tensor itself.

/// A unit attribute: a uint8 output is rounded to nearest, where otherwise it is truncated.
constexpr llvm::StringLiteral kRoundedPort = "nn.rounded";
/// A unit attribute: the port is the tensor with its last axis moved to second place.
constexpr llvm::StringLiteral kChannelsFirstPort = "nn.channels_first";
/// Any other port has its own shape, and the extents and strides of a View of the tensor.
constexpr llvm::StringLiteral kPortShape = "nn.shape";
constexpr llvm::StringLiteral kPortExtents = "nn.extents";
constexpr llvm::StringLiteral kPortStrides = "nn.strides";
/// The host looks up an input's pixels. This holds the attributes of an nn.nearest_code.
constexpr llvm::StringLiteral kCodebookPort = "nn.codebook";

// A video is one argument or result for each frame, in a row. Each has these attributes, besides
// those above, which then describe one frame. The port is the frames, stacked on a new first axis,
// then reshaped, transposed and reshaped again.

/// An integer: how many there are.
constexpr llvm::StringLiteral kFrameCount = "nn.frame_count";
constexpr llvm::StringLiteral kStackedShape = "nn.stacked_shape";
constexpr llvm::StringLiteral kStackedOrder = "nn.stacked_order";
constexpr llvm::StringLiteral kVideoShape = "nn.video_shape";

} // namespace npuvae::nn
