#include "tools/common/clip_reader.h"

#include "support/error_context.h"
#include "support/foreign_files.h"
#include "tools/common/file_type.h"
#include "tools/common/picture_reader.h"

namespace npuvae::tool {
namespace {

Shape clipShapeOf(Shape shape) {
  if (shape.size() == 4)
    shape.insert(shape.begin() + (shape[0] == 1 ? 2 : 0), 1);
  if (shape.size() != 5)
    throw Error("a clip has the shape (batch, channels, frames, height, width), and not ({})",
                fmt::join(shape, "x"));
  return shape;
}

FloatArray readNumberedPicture(const std::filesystem::path &path, PixelRange range) {
  const Bytes bytes = readFile(path);
  refuseLfsPointer(path, asText(bytes));
  return within(path.string(), [&] { return decodePicture(bytes, range); });
}

} // namespace

ClipReader::ClipReader(const std::filesystem::path &path, PixelRange range) {
  const std::optional<NumberedFiles> files = NumberedFiles::parse(path);
  if (!files || exists(path)) {
    *this = hasExtension(path, ".npy") ? ClipReader(NpyFile(path))
                                       : ClipReader(readPicture(path, range));
    return;
  }
  const int64_t first = exists((*files)[0]) ? 0 : 1;
  if (!exists((*files)[first]))
    throw Error("there is neither {} nor {} to start the clip", (*files)[0].string(),
                (*files)[1].string());
  source_ = Pictures{*files, first, range};
  shape_ = clipShapeOf(readNumberedPicture((*files)[first], range).shape);
  while (exists((*files)[first + frames()]))
    ++shape_[2];
}

ClipReader::ClipReader(FloatArray clip)
    : source_(std::move(clip.values)), shape_(clipShapeOf(clip.shape)) {}

ClipReader::ClipReader(NpyFile file) : shape_(clipShapeOf(file.shape())) {
  source_ = std::move(file);
}

std::vector<float> ClipReader::readFrame(const Pictures &pictures, int64_t frame) const {
  const std::filesystem::path path = pictures.files[pictures.firstNumber + frame];
  FloatArray picture = readNumberedPicture(path, pictures.range);
  if (picture.shape[2] != shape_[3] || picture.shape[3] != shape_[4])
    throw Error("{} has {}x{} pixels, but the clip's first picture has {}x{}", path.string(),
                picture.shape[3], picture.shape[2], shape_[4], shape_[3]);
  return std::move(picture.values);
}

FloatArray ClipReader::read(int64_t first, int64_t count) const {
  if (first < 0 || count < 1 || first + count > frames())
    throw Error("the clip has {} frames, too few for {} from frame {} on", frames(), count, first);
  FloatArray part{shape_};
  part.shape[2] = count;
  part.values.resize(elementCount(part.shape));
  const int64_t planes = shape_[0] * shape_[1], pixels = shape_[3] * shape_[4];
  if (const auto *pictures = std::get_if<Pictures>(&source_)) {
    for (int64_t frame = 0; frame < count; ++frame) {
      const std::vector<float> values = readFrame(*pictures, first + frame);
      for (int64_t plane = 0; plane < planes; ++plane)
        std::copy_n(&values[plane * pixels], pixels,
                    &part.values[(plane * count + frame) * pixels]);
    }
    return part;
  }
  // In an array, the frames of one plane lie in a row.
  for (int64_t plane = 0; plane < planes; ++plane) {
    const int64_t start = (plane * frames() + first) * pixels;
    float *to = &part.values[plane * count * pixels];
    if (const auto *file = std::get_if<NpyFile>(&source_))
      std::ranges::copy(file->read(start, count * pixels), to);
    else
      std::copy_n(&std::get<std::vector<float>>(source_)[start], count * pixels, to);
  }
  return part;
}

} // namespace npuvae::tool
