// How a bundle's files change in a folder that other processes read, and in which the user may
// keep files of their own. The folder itself stays, and nothing in it but ours is ever touched.
#pragma once

#include "support/file_descriptor.h"

#include <filesystem>
#include <functional>

namespace npuvae::meta {

/// Keeps other processes from changing the bundle while it lives.
class FolderLock {
public:
  /// Readers share the lock. Either kind first completes an update that a kill has interrupted.
  static FolderLock forReading(const std::filesystem::path &folder);
  static FolderLock forWriting(const std::filesystem::path &folder);

private:
  FolderLock(const std::filesystem::path &folder, int operation);

  FileDescriptor folder_;
};

/// Throws unless `folder` is absent, empty or a bundle.
void requireReplaceable(const std::filesystem::path &folder);

/// Has `write` fill a temporary folder with a bundle, which then takes the place of the one in
/// `folder`. Readers see either the old bundle or the new one, whenever this stops.
void replaceBundleFiles(const std::filesystem::path &folder,
                        const std::function<void(const std::filesystem::path &)> &write);

} // namespace npuvae::meta
