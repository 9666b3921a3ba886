// layers.json: a bundle's layer map.
#pragma once

#include "device/layer_map.h"

#include <filesystem>
#include <string>

namespace npuvae::meta {

/// As JSON, a tensor or layer to a line.
std::string formatLayerMap(const device::LayerMap &map);
device::LayerMap readLayerMap(const std::filesystem::path &path);

} // namespace npuvae::meta
