// manifest.json: what a bundle says about itself.
#pragma once

#include "device/device_program.h"
#include "meta/bundle/model_interface.h"
#include "meta/bundle/vae_conventions.h"

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace npuvae::meta {

inline constexpr const char *kManifestFile = "manifest.json";
inline constexpr const char *kWeightsFile = "weights.bin";
inline constexpr const char *kLayersFile = "layers.json";
inline constexpr const char *kStreamFolder = "insts";

/// Whether the compiler ever writes a file of this name, relative to a bundle.
bool isBundleFileName(const std::filesystem::path &name);

struct Manifest {
  ModelInterface interface;
  /// Without its streams and weights, which are files of their own.
  std::optional<device::DeviceProgram> device;
  std::string whyNoDevice;
  VaeConventions conventions;
  /// By path inside the bundle.
  std::map<std::string, std::string> checksums;
};

std::string formatManifest(const Manifest &manifest);

/// Throws if the folder is no bundle, has a newer format, or its manifest has been changed.
Manifest readManifest(const std::filesystem::path &folder);

/// Whether the folder's manifest says that it is a bundle, of any version.
bool isBundle(const std::filesystem::path &folder);

} // namespace npuvae::meta
