#include "tools/common/picture_reader.h"

#include "support/error_context.h"
#include "support/npy.h"
#include "support/piped_input.h"
#include "tools/common/exif.h"
#include "tools/common/file_type.h"

#include <cstdio>
#include <memory>

// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <jpeglib.h>
#include <png.h>

#include <jerror.h>

namespace npuvae::tool {
namespace {

constexpr std::string_view kPngSignature = "\x89PNG";
constexpr std::string_view kJpegSignature = "\xff\xd8\xff";
constexpr int64_t kColours = 3;
/// Each scan of a progressive JPEG is a pass over the picture. Encoders write about ten.
constexpr int kMostScans = 100;

/// Rows of pixels that start with 8 bits each of red, green and blue.
struct StoredPicture {
  StoredPicture(int64_t width, int64_t height, int64_t pixelBytes)
      : width(width), height(height), pixelBytes(pixelBytes) {
    if (width * height > 1 << 26)
      throw Error("it has {}x{} pixels, and the limit is 2^26", width, height);
    bytes.resize(width * height * pixelBytes);
  }

  int64_t width;
  int64_t height;
  int64_t pixelBytes;
  std::vector<uint8_t> bytes;
  Orientation orientation;
};

StoredPicture decodePng(std::span<const std::byte> bytes) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_imagep)> owner(&image, png_image_free);
  if (!png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()))
    throw Error("the PNG is damaged or cut short: {}", image.message);
  image.format = PNG_FORMAT_RGBA;
  // Otherwise 16 bits would be taken for linear light.
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  StoredPicture picture(image.width, image.height, PNG_IMAGE_PIXEL_SIZE(image.format));
  if (!png_image_finish_read(&image, nullptr, picture.bytes.data(), 0, nullptr))
    throw Error("the PNG is damaged or cut short: {}", image.message);
  picture.orientation =
      pngOrientation({reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()})
          .value_or(Orientation());
  return picture;
}

[[noreturn]] void throwJpegError(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  throw Error("the JPEG is damaged, cut short or of a rare kind: {}", message.data());
}

/// After most warnings the library would make up the missing pixels.
void throwJpegWarning(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR)
    throwJpegError(jpeg);
}

void limitScans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMostScans)
    throw Error("the JPEG has more than {} scans", kMostScans);
}

StoredPicture decodeJpeg(std::span<const std::byte> bytes) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors)};
  errors.error_exit = throwJpegError;
  errors.emit_message = throwJpegWarning;
  jpeg_create_decompress(&jpeg);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &jpeg, jpeg_destroy_decompress);
  jpeg_progress_mgr progress{.progress_monitor = limitScans};
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char *>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(&jpeg, TRUE);
  if (jpeg.jpeg_color_space == JCS_CMYK || jpeg.jpeg_color_space == JCS_YCCK)
    throw Error("the JPEG holds CMYK, whose colours depend on a printer; convert it to RGB");

  StoredPicture picture(jpeg.image_width, jpeg.image_height, kColours);
  for (const jpeg_marker_struct *marker = jpeg.marker_list; marker; marker = marker->next)
    if (const auto found = jpegOrientation(std::span(marker->data, marker->data_length)))
      picture.orientation = *found;
  jpeg.out_color_space = JCS_RGB;
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = &picture.bytes[jpeg.output_scanline * picture.width * kColours];
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  return picture;
}

FloatArray toUprightPlanes(const StoredPicture &stored, PixelRange range) {
  const auto [isTransposed, flipsRows, flipsColumns] = stored.orientation;
  const int64_t height = isTransposed ? stored.width : stored.height;
  const int64_t width = isTransposed ? stored.height : stored.width;
  FloatArray picture{{1, kColours, height, width}, std::vector<float>(kColours * height * width)};
  const uint8_t *pixel = stored.bytes.data();
  for (int64_t row = 0; row < stored.height; ++row)
    for (int64_t column = 0; column < stored.width; ++column, pixel += stored.pixelBytes) {
      const int64_t y = flipsRows ? stored.height - 1 - row : row;
      const int64_t x = flipsColumns ? stored.width - 1 - column : column;
      const int64_t place = isTransposed ? x * width + y : y * width + x;
      for (int64_t colour = 0; colour < kColours; ++colour)
        picture.values[colour * height * width + place] =
            range.black + pixel[colour] * (range.white - range.black) / 255;
    }
  return picture;
}

} // namespace

FloatArray decodePicture(std::span<const std::byte> bytes, PixelRange range) {
  if (asText(bytes).starts_with(kPngSignature))
    return toUprightPlanes(decodePng(bytes), range);
  if (asText(bytes).starts_with(kJpegSignature))
    return toUprightPlanes(decodeJpeg(bytes), range);
  throw Error("it is neither a PNG nor a JPEG; save the picture as one of those");
}

FloatArray readPicture(const std::filesystem::path &path, PixelRange range) {
  const Bytes bytes = readFileOrPipe(path);
  return within(path.string(), [&] {
    // A pipe has no extension to go by.
    return hasExtension(path, ".npy") || isNpy(asText(bytes)) ? parseNpy(asText(bytes))
                                                              : decodePicture(bytes, range);
  });
}

} // namespace npuvae::tool
