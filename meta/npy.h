// NumPy's .npy files.
#pragma once

#include "meta/float_array.h"

#include <filesystem>

namespace npuvae::meta {

/// Takes float16, float32 or float64, in either memory order and either byte order.
FloatArray parseNpy(std::string_view file);

void writeNpy(const std::filesystem::path &path, const ops::Shape &shape,
              std::span<const float> values);

} // namespace npuvae::meta
