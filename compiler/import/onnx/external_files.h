#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace npuvae::importer {

/// Where the model's initializers keep their external data, relative to its folder. Empty for a
/// file that is no model, which the importer then reports.
std::set<std::string> externalFilesOf(const std::filesystem::path &model);

} // namespace npuvae::importer
