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

/// Throws unless the data has exactly the shape's elements.
template <typename Number>
std::vector<float> decodeFloats(std::string_view data, const Shape &shape,
                                std::endian order = std::endian::little) {
  const double count = uncheckedElementCount(shape);
  if (count * sizeof(Number) != static_cast<double>(data.size()))
    throw Error("it has {} bytes of data, but its shape {} needs {:.0f}; it may be cut short",
                data.size(), fmt::join(shape, "x"), count * sizeof(Number));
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
