// Where the other parts of npuvae lie, be it a build tree, an installed tree or a wheel.
#pragma once

#include <filesystem>

namespace npuvae::runtime {

/// The folder above the bin/, lib/ or lib/TRIPLET/ that holds this code.
const std::filesystem::path &installationPrefix();

} // namespace npuvae::runtime
