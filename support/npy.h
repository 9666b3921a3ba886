// NumPy's .npy files.
#pragma once

#include "support/float_array.h"

#include <filesystem>

namespace npuvae {

bool isNpy(std::string_view file);

/// Takes float16, float32 or float64, in either memory order and either byte order.
FloatArray parseNpy(std::string_view file);

/// Takes uint8 alone, and gives its values as floats.
FloatArray parseUint8Npy(std::string_view file);

/// A file whose elements are read as they are asked for. One in Fortran order, or a pipe, is read
/// whole.
class NpyFile {
public:
  /// Takes what parseNpy does, or what parseUint8Npy does.
  explicit NpyFile(const std::filesystem::path &path, bool isUint8 = false);

  const Shape &shape() const { return whole_.shape; }

  /// Row-major.
  std::vector<float> read(int64_t first, int64_t count) const;

private:
  std::filesystem::path path_;
  bool isUint8_;
  std::string dtype_;
  int64_t dataOffset_ = 0;
  /// Has no values unless the file was read whole.
  FloatArray whole_;
};

/// What comes before the elements in a file of float or uint8_t.
template <typename Element>
std::string npyHeader(const Shape &shape);

void writeNpy(const std::filesystem::path &path, const Shape &shape,
              std::span<const uint8_t> values);
void writeNpy(const std::filesystem::path &path, const Shape &shape, std::span<const float> values);

} // namespace npuvae
