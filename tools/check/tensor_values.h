// The numbers among the bytes of a tensor in DRAM.
#pragma once

#include "device/layer_map.h"

#include <functional>
#include <span>

namespace npuvae::tool {

/// A border's pixels have negative positions, or lie past the end. A table has one row, in which
/// pixel 0 holds the scales and pixel 1 the shifts.
struct Position {
  int64_t row;
  int64_t pixel;
  int64_t channel;
};

/// What one core computes at a time: up to 32 pixels of a row by 32 channels.
struct PieceOfValues {
  struct Value {
    Position position;
    /// Where it lies in the tensor.
    int64_t byte;
    float expected;
    float actual;
  };

  std::vector<Value> values;
};

/// Moments have none: they are sums about a pivot, and only the table made of them has a meaning.
bool hasValues(const device::DeviceTensor &tensor);

/// Goes through two copies of a tensor in reading order. It leaves out junk, and whatever is not
/// finite in `expected`, which is how the simulator leaves what a job does not write. Throws if the
/// layer map is wrong about the tensor.
void forEachPiece(const device::DeviceTensor &tensor, std::span<const std::byte> expected,
                  std::span<const std::byte> actual,
                  const std::function<void(const PieceOfValues &)> &visit);

} // namespace npuvae::tool
