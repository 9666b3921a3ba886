// The cache of sizes as a whole: a folder for each model, and in that a bundle for each shape.
// Whoever reads it holds its FolderLock for reading, and whoever changes it holds that for writing.
#pragma once

#include "support/json.h"

#include <filesystem>
#include <string>
#include <vector>

namespace npuvae::runtime {

/// In each model's folder.
inline constexpr const char *kModelRecord = "model.json";

/// A record's entry for a file that the model was made from.
Json stamped(const std::filesystem::path &file);

/// Null if it is absent, damaged or another model's, or if a file has changed since.
Json readCurrentRecord(const std::filesystem::path &folder, const std::string &key);

/// Empty without a home.
std::filesystem::path sizeCacheFolder();

/// From NPUVAE_CACHE_MB. Throws if that is no number.
int64_t sizeCacheLimitBytes();

struct CachedSize {
  std::filesystem::path bundle;
  /// The model's path and the options that it was compiled with.
  std::string title;
  /// Files that several sizes share count for the first of them in the list.
  int64_t bytes;
};

/// Most recently used first. The caller holds the lock.
std::vector<CachedSize> listCachedSizes(const std::filesystem::path &cache);

/// Removes the sizes used longest ago until the rest fit, but never `kept`. The caller holds the
/// lock for writing.
void pruneSizeCache(const std::filesystem::path &cache, int64_t limitBytes,
                    const std::filesystem::path &kept);

} // namespace npuvae::runtime
