// PNG and JPEG files as a model's input.
#pragma once

#include "tools/common/picture.h"

namespace npuvae::tool {

/// Gives [1, 3, height, width] in the range. Grey becomes RGB, alpha is dropped, and the picture
/// is turned upright as its Exif data says.
FloatArray decodePicture(std::span<const std::byte> bytes, PixelRange range);

/// The same of a file or pipe, or else the array of a .npy file as it is.
FloatArray readPicture(const std::filesystem::path &path, PixelRange range);

} // namespace npuvae::tool
