#include "tools/common/clip_writer.h"

#include "support/finite.h"
#include "support/npy.h"
#include "support/parse_number.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/numbered_files.h"

#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <iostream>
#include <numeric>

namespace npuvae::tool {
namespace fs = std::filesystem;

class ClipWriter::Encoder {
public:
  /// The rows of each channel, for each clip of the batch.
  using Planes = std::vector<std::span<const float>>;

  virtual ~Encoder() = default;
  virtual void write(int64_t frame, const Planes &planes) = 0;
  virtual void finish() = 0;
};

namespace {

/// A file that takes its name when it is whole, or else a device, a pipe or standard output.
class OutputStream {
public:
  explicit OutputStream(const fs::path &path) : name_(path) {
    // A reader that leaves must be an error, so that other outputs are cleaned up.
    std::signal(SIGPIPE, SIG_IGN);
    if (path == kStandardOutput) {
      name_ = "to standard output";
      stream_ = &std::cout;
      return;
    }
    if (!fs::exists(path) || fs::is_regular_file(path))
      writeFile(staging_.emplace(path).path(), {});
    file_.open(staging_ ? staging_->path() : path, std::ios::binary);
    check();
  }

  void seek(int64_t offset) {
    stream_->seekp(offset);
    check();
  }

  void write(std::span<const std::byte> bytes) {
    *stream_ << asText(bytes) << std::flush;
    check();
  }

  void commit() {
    if (file_.is_open())
      file_.close();
    check();
    if (staging_)
      staging_->commit();
  }

private:
  void check() const {
    if (!*stream_)
      throw Error("cannot write {}: {}", name_, std::generic_category().message(errno));
  }

  std::string name_;
  std::optional<Staging> staging_;
  std::ofstream file_;
  std::ostream *stream_ = &file_;
};

/// The frames are an inner axis, so each plane goes to its own stretch of the file.
template <typename Element>
class NpyEncoder final : public ClipWriter::Encoder {
public:
  NpyEncoder(const fs::path &path, const Shape &shape)
      : file_(path), header_(npyHeader<Element>(shape)), frames_(shape[2]) {
    file_.write(asBytes(header_));
  }

  void write(int64_t frame, const Planes &planes) override {
    for (int64_t plane = 0; plane < std::ssize(planes); ++plane) {
      const std::vector<Element> elements(planes[plane].begin(), planes[plane].end());
      const std::span bytes = std::as_bytes(std::span(elements));
      file_.seek(std::ssize(header_) + (plane * frames_ + frame) * std::ssize(bytes));
      file_.write(bytes);
    }
  }

  void finish() override { file_.commit(); }

private:
  OutputStream file_;
  std::string header_;
  int64_t frames_;
};

fs::path pngOfFrame(const fs::path &path, int64_t frame, int64_t frames) {
  if (const std::optional<NumberedFiles> files = NumberedFiles::parse(path))
    return (*files)[frame];
  return frames == 1 ? path : NumberedFiles::after(path, frames)[frame];
}

/// The pictures wait in a folder of their own until all are there.
class PngEncoder final : public ClipWriter::Encoder {
public:
  PngEncoder(const fs::path &path, ClipFormat format)
      : path_(path), format_(std::move(format)), waiting_(pngOfFrame(path, 0, frames())) {}

  void write(int64_t frame, const Planes &planes) override {
    std::vector<uint8_t> pixels(planes.size() * planes[0].size());
    for (size_t channel = 0; channel < planes.size(); ++channel)
      for (size_t pixel = 0; pixel < planes[channel].size(); ++pixel)
        pixels[pixel * planes.size() + channel] = format_.range.toByte(planes[channel][pixel]);
    writeFile(waiting_.path() / std::to_string(frame),
              encodePng(pixels.data(), format_.shape[3], format_.shape[4], std::ssize(planes)));
  }

  void finish() override {
    for (int64_t frame = 0; frame < frames(); ++frame) {
      Staging picture(pngOfFrame(path_, frame, frames()));
      fs::rename(waiting_.path() / std::to_string(frame), picture.path());
      picture.commit();
    }
    if (const fs::path next = pngOfFrame(path_, frames(), frames()); next != path_ && exists(next))
      logWarning(next.string() + " is from before, and will pass for this clip's next frame");
  }

private:
  int64_t frames() const { return format_.shape[2]; }

  fs::path path_;
  ClipFormat format_;
  Staging waiting_;
};

/// Y4M has a tag for the range, but none for the matrix. ffmpeg takes it for BT.601, so that it is.
class Y4mEncoder final : public ClipWriter::Encoder {
public:
  Y4mEncoder(const fs::path &path, const ClipFormat &format) : file_(path), range_(format.range) {
    file_.write(asBytes(fmt::format("YUV4MPEG2 W{} H{} F{}:{} Ip A1:1 C444 XCOLORRANGE=LIMITED\n",
                                    format.shape[4], format.shape[3], format.rate.frames,
                                    format.rate.seconds)));
  }

  void write(int64_t /*frame*/, const Planes &planes) override {
    constexpr double kRedShare = 0.299, kBlueShare = 0.114;
    const size_t pixels = planes[0].size();
    std::vector<uint8_t> samples(3 * pixels);
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      // Grey has one plane for all three.
      const auto colour = [&](size_t index) {
        return range_.normalize(planes[index % planes.size()][pixel]);
      };
      const double red = colour(0), green = colour(1), blue = colour(2);
      const double luma = green + kRedShare * (red - green) + kBlueShare * (blue - green);
      samples[pixel] = std::lround(16 + 219 * luma);
      samples[pixels + pixel] = std::lround(128 + 112 * (blue - luma) / (1 - kBlueShare));
      samples[2 * pixels + pixel] = std::lround(128 + 112 * (red - luma) / (1 - kRedShare));
    }
    file_.write(asBytes("FRAME\n"));
    file_.write(std::as_bytes(std::span(samples)));
  }

  void finish() override { file_.commit(); }

private:
  OutputStream file_;
  PixelRange range_;
};

void requireFit(const fs::path &path, const Shape &shape) {
  requireClipFileType(path);
  if (hasExtension(path, ".npy")) {
    if (fs::is_fifo(path))
      throw Error("{} is a pipe, and a .npy file's frames are not written in order; use Y4M",
                  path.string());
    return;
  }
  const bool isPng = hasExtension(path, ".png");
  if (shape[0] != 1 || (isPng ? shape[1] > 4 : shape[1] != 1 && shape[1] != 3))
    throw Error("{} one clip of {} channels, and the output is {}; write a .npy file",
                isPng ? "PNGs hold" : "Y4M holds", isPng ? "1 to 4" : "1 or 3",
                fmt::join(shape, "x"));
  if (path == kStandardOutput && isatty(STDOUT_FILENO))
    throw Error("standard output is a terminal; pipe the Y4M into a program such as ffmpeg");
}

std::unique_ptr<ClipWriter::Encoder> makeEncoder(const fs::path &path, const ClipFormat &format) {
  requireFit(path, format.shape);
  if (hasExtension(path, ".png"))
    return std::make_unique<PngEncoder>(path, format);
  if (!hasExtension(path, ".npy"))
    return std::make_unique<Y4mEncoder>(path, format);
  if (format.elementType == meta::ElementType::Uint8)
    return std::make_unique<NpyEncoder<uint8_t>>(path, format.shape);
  return std::make_unique<NpyEncoder<float>>(path, format.shape);
}

} // namespace

FrameRate FrameRate::parse(std::string_view text) {
  constexpr int64_t kLargest = 1'000'000;
  const auto number = [](std::string_view digits) {
    return parseNumber<int64_t>(digits).value_or(0);
  };
  FrameRate rate{number(text), 1};
  if (const size_t slash = text.find('/'); slash != text.npos)
    rate = {number(text.substr(0, slash)), number(text.substr(slash + 1))};
  else if (const size_t point = text.find('.'); point != text.npos)
    rate = {number(std::string(text).erase(point, 1)),
            number('1' + std::string(text.size() - point - 1, '0'))};
  if (std::min(rate.frames, rate.seconds) < 1 || std::max(rate.frames, rate.seconds) > kLargest)
    throw Error("--fps is \"{}\"; it must be above 0, and written like 24, 12.5 or 30000/1001",
                text);
  const int64_t common = std::gcd(rate.frames, rate.seconds);
  return {rate.frames / common, rate.seconds / common};
}

void requireClipFileType(const fs::path &path) {
  if (path != kStandardOutput && !hasExtension(path, ".png") && !hasExtension(path, ".npy") &&
      !hasExtension(path, ".y4m"))
    throw Error("the output {} must end in .png or .npy, or for a clip in .y4m", path.string());
}

std::vector<fs::path> clipPaths(const fs::path &path, const Shape &shape) {
  requireFit(path, shape);
  if (!hasExtension(path, ".png"))
    return {path == kStandardOutput ? "/dev/stdout" : path};
  std::vector<fs::path> paths(shape[2]);
  for (int64_t frame = 0; frame < shape[2]; ++frame)
    paths[frame] = pngOfFrame(path, frame, shape[2]);
  return paths;
}

ClipWriter::ClipWriter(const fs::path &path, ClipFormat format)
    : path_(path), format_(std::move(format)), encoder_(makeEncoder(path, format_)) {}

ClipWriter::ClipWriter(ClipWriter &&) noexcept = default;
ClipWriter::~ClipWriter() = default;

void ClipWriter::write(std::span<const float> frames) {
  const int64_t pixels = shape()[3] * shape()[4];
  Encoder::Planes planes(shape()[0] * shape()[1]);
  const int64_t count = std::ssize(frames) / (std::ssize(planes) * pixels);
  if (count * std::ssize(planes) * pixels != std::ssize(frames) || written_ + count > shape()[2])
    throw Error("{} values are not frames from {} on of a clip of {}", frames.size(), written_,
                fmt::join(shape(), "x"));
  if (!hasExtension(path_, ".npy") &&
      std::ranges::any_of(frames, [](float value) { return std::isnan(value); }))
    throw Error("the decoded clip holds NaN, which a picture cannot; write a .npy file to see it");
  nonFiniteCount_ += countNonFinite(frames);
  for (int64_t frame = 0; frame < count; ++frame) {
    for (int64_t plane = 0; plane < std::ssize(planes); ++plane)
      planes[plane] = frames.subspan((plane * count + frame) * pixels, pixels);
    encoder_->write(written_++, planes);
  }
}

void ClipWriter::finish() {
  const int64_t frames = shape()[2];
  if (written_ != frames)
    throw Error("the clip for {} ends after {} of its {} frames", path_.string(), written_, frames);
  encoder_->finish();
  encoder_.reset();
  std::string place = path_ == kStandardOutput ? "standard output" : path_.string();
  if (hasExtension(path_, ".png"))
    place = pngOfFrame(path_, 0, frames).string() + (frames > 1 ? " and on" : "");
  logInfo(fmt::format("wrote {} frame{} to {}", frames, frames > 1 ? "s" : "", place));
}

} // namespace npuvae::tool
