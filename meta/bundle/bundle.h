// The folder in which the compiler and the runtime meet.
#pragma once

#include "meta/bundle/bundle_folder.h"
#include "meta/bundle/manifest.h"
#include "ops/op_list.h"

#include <filesystem>
#include <optional>
#include <string>

namespace npuvae::meta {

struct BundleContents {
  ModelInterface interface;
  ops::OpList opList;
  std::optional<device::DeviceProgram> device;
  /// The limit of the NPU that the model passes, where there is no device program.
  std::string whyNoDevice;
  VaeConventions conventions;
};

/// Puts the whole bundle in place at once, or throws and changes nothing. Files that the user has
/// put in the folder are left alone. A new folder may share its weights with `otherSize`, a bundle
/// of the same model.
void writeBundle(const std::filesystem::path &folder, const BundleContents &contents,
                 const std::optional<std::filesystem::path> &otherSize = {});

/// A bundle on disk. A back end loads only the half that it runs. While this lives, a compile
/// into the same folder waits.
class Bundle {
public:
  /// Verifies every file's checksum.
  explicit Bundle(std::filesystem::path folder);

  const std::filesystem::path &folder() const { return folder_; }
  const ModelInterface &interface() const { return manifest_.interface; }
  const VaeConventions &conventions() const { return manifest_.conventions; }

  /// A file name that depends on the op list and the weights, and not on where the bundle lies.
  std::string contentKey() const;

  ops::OpList loadOpList() const;

  /// The limit of the NPU that the model passes, if the bundle has no device program.
  std::optional<std::string> whyNoDevice() const {
    return manifest_.device ? std::nullopt : std::optional(manifest_.whyNoDevice);
  }
  /// The overlay that the device program is for, if there is one.
  std::optional<std::string> overlay() const {
    return manifest_.device ? std::optional(manifest_.device->overlay) : std::nullopt;
  }
  /// Throws, with the compiler's reason, if the bundle has none.
  device::DeviceProgram loadDeviceProgram() const;
  /// Only a bundle with a device program has one.
  device::LayerMap loadLayerMap() const;

private:
  std::filesystem::path folder_;
  FolderLock lock_;
  Manifest manifest_;
};

} // namespace npuvae::meta
