// The attributes of a model's arguments and results. They last through the passes, down to dd.
#pragma once

#include <llvm/ADT/StringRef.h>

namespace npuvae::nn {

// What a source says of a port. Both may be left out.

constexpr llvm::StringLiteral kPortName = "nn.name";
/// A unit attribute. The IR holds its values as floats.
constexpr llvm::StringLiteral kUint8Port = "nn.uint8";

// What the passes leave to the host. With none of them, the port is the tensor itself.

/// A unit attribute: a uint8 output is rounded to nearest, where otherwise it is truncated.
constexpr llvm::StringLiteral kRoundedPort = "nn.rounded";
/// A unit attribute: the port is the tensor with its last axis moved to second place.
constexpr llvm::StringLiteral kChannelsFirstPort = "nn.channels_first";
/// Any other port has its own shape, and the extents and strides of a View of the tensor.
constexpr llvm::StringLiteral kPortShape = "nn.shape";
constexpr llvm::StringLiteral kPortExtents = "nn.extents";
constexpr llvm::StringLiteral kPortStrides = "nn.strides";

} // namespace npuvae::nn
