#pragma once

#include "tools/common/picture.h"

#include <memory>

namespace npuvae::tool {

/// Frames a second, as a fraction.
struct FrameRate {
  int64_t frames = 16;
  int64_t seconds = 1;

  /// Takes the likes of "24", "12.5" and "30000/1001".
  static FrameRate parse(std::string_view text);
};

struct ClipFormat {
  /// [batch, channels, frames, height, width]. Only a .npy file takes a batch.
  Shape shape;
  PixelRange range;
  FrameRate rate;
  /// That of a .npy file.
  meta::ElementType elementType = meta::ElementType::Float32;
};

/// The file name that stands for Y4M on standard output.
constexpr std::string_view kStandardOutput = "-";

/// Throws unless a clip can be written under such a name.
void requireClipFileType(const std::filesystem::path &path);

/// The files that a ClipWriter would write. Throws if their format cannot hold the clip.
std::vector<std::filesystem::path> clipPaths(const std::filesystem::path &path, const Shape &shape);

/// Writes frames as they come, and keeps none: to a .npy file, to numbered PNGs, or as Y4M. Files
/// take their names in `finish`, so a writer that ends before that leaves nothing. Ctrl-C waits for
/// the writer's end, so work meanwhile should report to logProgress, which then throws.
class ClipWriter {
public:
  ClipWriter(const std::filesystem::path &path, ClipFormat format);
  ClipWriter(ClipWriter &&) noexcept;
  ~ClipWriter();

  /// Takes the next frames, in the clip's shape but for their number.
  void write(std::span<const float> frames);

  /// Throws unless all frames have come. Logs what was written.
  void finish();

  const std::filesystem::path &path() const { return path_; }
  const Shape &shape() const { return format_.shape; }
  /// How many of the values so far were NaN or infinite. Only a .npy file takes NaN.
  int64_t nonFiniteCount() const { return nonFiniteCount_; }

  class Encoder;

private:
  std::filesystem::path path_;
  ClipFormat format_;
  std::unique_ptr<Encoder> encoder_;
  int64_t written_ = 0;
  int64_t nonFiniteCount_ = 0;
};

} // namespace npuvae::tool
