// NumPy's .npy files.
#pragma once

#include "support/float_array.h"

#include <filesystem>

namespace npuvae {

/// Takes float16, float32 or float64, in either memory order and either byte order.
FloatArray parseNpy(std::string_view file);

/// Takes uint8 alone, and gives its values as floats.
FloatArray parseUint8Npy(std::string_view file);

void writeNpy(const std::filesystem::path &path, const Shape &shape,
              std::span<const uint8_t> values);
void writeNpy(const std::filesystem::path &path, const Shape &shape, std::span<const float> values);

} // namespace npuvae
