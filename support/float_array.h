// What the files that hold latents have in common.
#pragma once

#include "support/error.h"
#include "support/shape.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace npuvae {

struct FloatArray {
  Shape shape;
  /// Row-major.
  std::vector<float> values;
};

inline void requireDataBytes(int64_t bytes, const Shape &shape, int64_t elementBytes) {
  const double needed = uncheckedElementCount(shape) * static_cast<double>(elementBytes);
  if (needed != static_cast<double>(bytes))
    throw Error("it has {} bytes of data, but its shape {} needs {:.0f}; it may be cut short",
                bytes, fmt::join(shape, "x"), needed);
}

/// Throws unless the data has exactly the shape's elements.
template <typename Number>
std::vector<float> decodeFloats(std::string_view data, const Shape &shape,
                                std::endian order = std::endian::little) {
  requireDataBytes(std::ssize(data), shape, sizeof(Number));
  std::vector<float> values(data.size() / sizeof(Number));
  for (size_t i = 0; i < values.size(); ++i) {
    std::array<char, sizeof(Number)> bytes;
    std::memcpy(bytes.data(), &data[i * bytes.size()], bytes.size());
    if (order != std::endian::native)
      std::ranges::reverse(bytes);
    const auto number = std::bit_cast<Number>(bytes);
    if constexpr (requires { number.toFloat(); })
      values[i] = number.toFloat();
    else
      values[i] = static_cast<float>(number);
  }
  return values;
}

} // namespace npuvae
