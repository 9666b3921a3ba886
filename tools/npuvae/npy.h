// NumPy's .npy files.
#pragma once

#include "ops/op_list.h"

#include <filesystem>
#include <span>
#include <vector>

namespace npuvae::tool {

struct NpyArray {
  ops::Shape shape;
  /// Row-major.
  std::vector<float> values;
};

/// Reads float16, float32 or float64, in either memory order and either byte order.
NpyArray readNpy(const std::filesystem::path &path);

void writeNpy(const std::filesystem::path &path, const ops::Shape &shape,
              std::span<const float> values);

} // namespace npuvae::tool
