#pragma once

#include "ops/op_list.h"
#include "support/files.h"

namespace npuvae::meta {

/// A constant's bytes, the same on every platform. A BFP16 constant is a matrix that keeps the
/// variance of what it multiplies; any other lies near 1 if it is a factor, or else near 0.
Bytes randomConstant(const ops::TensorType &type, bool isFactor, uint32_t seed);

} // namespace npuvae::meta
