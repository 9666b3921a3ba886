// What npuvae refuses, so that a small file cannot ask for endless work. See docs/limits.md.
#pragma once

#include <cstdint>

namespace npuvae::limits {

/// This bounds an ONNX graph and an op list alike.
constexpr int64_t kNodes = 50'000;
constexpr int64_t kSubgraphs = 256;
constexpr int64_t kRank = 8;
/// A model may have this many inputs, and as many outputs.
constexpr int64_t kPorts = 256;
/// This bounds each axis of a model's input.
constexpr int64_t kInputExtent = 1 << 20;
/// Keeps every size and offset far inside 64 bits.
constexpr double kTensorElements = 0x1p48;
/// This bounds a constant whose elements are held one by one.
constexpr int64_t kConstantElements = 1 << 27;
/// This bounds a list of integers, such as a shape or indices.
constexpr int64_t kListElements = 4096;
/// This bounds an axis whose elements are picked one by one, as in a reflection or a resize.
constexpr int64_t kGatheredExtent = 1 << 22;

} // namespace npuvae::limits
