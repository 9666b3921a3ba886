#pragma once

#include <filesystem>

namespace npuvae::tool {

/// Writes the modelled timeline of one image in the Trace Event format, which Perfetto opens.
void writeTrace(const std::filesystem::path &path, const std::filesystem::path &bundle);

} // namespace npuvae::tool
