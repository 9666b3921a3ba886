#pragma once

#include <filesystem>
#include <string_view>

namespace npuvae::meta {

enum class FileKind : uint8_t { Onnx, Other };

/// Throws, with the remedy, if the contents are something that people bring in place of `wanted`.
void refuseForeignFile(const std::filesystem::path &path, std::string_view contents,
                       FileKind wanted);

} // namespace npuvae::meta
