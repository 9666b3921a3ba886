#pragma once

#include "support/npy.h"
#include "tools/common/numbered_files.h"
#include "tools/common/picture.h"

#include <variant>

namespace npuvae::tool {

/// Gives a clip a few frames at a time, and holds no others unless it was given them all.
class ClipReader {
public:
  /// Takes numbered pictures such as in_%04d.png, which start at 0 or 1 and end before the first
  /// that is missing, or one picture, or a .npy file. Pictures are put into the range.
  ClipReader(const std::filesystem::path &path, PixelRange range);
  /// These two may leave out the batch axis, or be one picture of [1, channels, height, width].
  explicit ClipReader(FloatArray clip);
  explicit ClipReader(NpyFile file);

  /// [batch, channels, frames, height, width].
  const Shape &shape() const { return shape_; }
  int64_t frames() const { return shape_[2]; }

  /// In the clip's shape, but with `count` frames.
  FloatArray read(int64_t first, int64_t count) const;

private:
  struct Pictures {
    NumberedFiles files;
    int64_t firstNumber;
    PixelRange range;
  };

  /// [batch, channels, height, width].
  std::vector<float> readFrame(const Pictures &pictures, int64_t frame) const;

  std::variant<std::vector<float>, NpyFile, Pictures> source_;
  Shape shape_;
};

} // namespace npuvae::tool
