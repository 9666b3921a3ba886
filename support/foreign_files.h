// What people bring in place of the file that is wanted. Each check throws with the remedy.
#pragma once

#include <filesystem>
#include <string_view>

namespace npuvae {

void refuseLfsPointer(const std::filesystem::path &path, std::string_view contents);

bool isPickle(std::string_view contents);
void refusePickle(const std::filesystem::path &path, std::string_view contents);

/// For where an ONNX model is wanted.
void refuseCheckpoint(const std::filesystem::path &path, std::string_view contents);

} // namespace npuvae
