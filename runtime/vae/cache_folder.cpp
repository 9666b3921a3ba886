#include "runtime/vae/cache_folder.h"

#include "meta/bundle/vae_conventions_json.h"
#include "runtime/status_error.h"
#include "support/environment.h"
#include "support/files.h"

#include <sys/stat.h>

#include <algorithm>
#include <regex>
#include <set>

namespace npuvae::runtime {
namespace fs = std::filesystem;
namespace {

constexpr uint32_t kDefaultLimitMb = 2000;

/// Only folders with names that npuvae gives are listed, and so only those are ever removed.
std::vector<fs::path> foldersIn(const fs::path &parent, const char *namePattern) {
  const std::regex pattern(namePattern);
  std::vector<fs::path> folders;
  std::error_code meansNone;
  for (const fs::directory_entry &entry : fs::directory_iterator(parent, meansNone))
    if (entry.is_directory() && !entry.is_symlink() &&
        std::regex_match(entry.path().filename().string(), pattern))
      folders.push_back(entry.path());
  return folders;
}

std::vector<fs::path> modelsIn(const fs::path &cache) {
  return foldersIn(cache, "[0-9a-f]{8}");
}

std::vector<fs::path> sizesOf(const fs::path &model) {
  return foldersIn(model, "[0-9x]+");
}

std::string titleOf(const fs::path &model) {
  try {
    return stringAt(readJsonFile(model / kModelRecord), "title");
  } catch (const Error &) {
    return "a model whose record is damaged";
  }
}

int64_t bytesNotYetCounted(const fs::path &bundle, std::set<ino_t> &counted) {
  int64_t bytes = 0;
  for (const fs::path &file : fs::recursive_directory_iterator(bundle))
    if (struct stat status{}; lstat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                              counted.insert(status.st_ino).second)
      bytes += status.st_size;
  return bytes;
}

/// Changes whenever the file does. Hashing a checkpoint would take longer than many decodes.
std::string stampOf(const fs::path &file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0)
    return "absent";
  return fmt::format("{} {} {}.{:09} {}.{:09}", status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

/// A path need not be UTF-8, and so a JSON file holds its bytes.
fs::path pathIn(const Json &file) {
  const std::vector<int64_t> bytes = countsAt(file, "path_bytes");
  return std::string(bytes.begin(), bytes.end());
}

} // namespace

Json stamped(const fs::path &file) {
  const std::vector<uint8_t> bytes(file.native().begin(), file.native().end());
  return {{"path_bytes", bytes}, {"stamp", stampOf(file)}};
}

Json readCurrentRecord(const fs::path &folder, const std::string &key) {
  try {
    Json record = readJsonFile(folder / kModelRecord);
    const bool isCurrent = stringAt(record, "key") == quote(key) &&
                           std::ranges::all_of(arrayAt(record, "files"), [](const Json &file) {
                             return stringAt(file, "stamp") == stampOf(pathIn(file));
                           });
    for (const Json &conventions : objectAt(record, "families"))
      meta::readConventions(conventions);
    return isCurrent ? record : Json();
  } catch (const Error &) {
    return {};
  }
}

fs::path sizeCacheFolder() {
  const fs::path cache = userCacheFolder();
  return cache.empty() ? cache : fs::absolute(cache) / "sizes";
}

int64_t sizeCacheLimitBytes() {
  return failingAs(NPUVAE_INVALID_ARGUMENT,
                   [] { return bytesFromMegabytesIn("NPUVAE_CACHE_MB", kDefaultLimitMb); });
}

std::vector<CachedSize> listCachedSizes(const fs::path &cache) {
  std::vector<std::pair<fs::file_time_type, fs::path>> byUse;
  for (const fs::path &model : modelsIn(cache))
    for (const fs::path &bundle : sizesOf(model))
      byUse.emplace_back(fs::last_write_time(bundle), bundle);
  std::ranges::sort(byUse, std::greater());
  std::vector<CachedSize> sizes;
  sizes.reserve(byUse.size());
  std::set<ino_t> counted;
  for (const auto &[used, bundle] : byUse)
    sizes.push_back({bundle, titleOf(bundle.parent_path()), bytesNotYetCounted(bundle, counted)});
  return sizes;
}

void pruneSizeCache(const fs::path &cache, int64_t limitBytes, const fs::path &kept) {
  int64_t bytes = 0;
  for (const CachedSize &size : listCachedSizes(cache))
    if (bytes += size.bytes; bytes > limitBytes && size.bundle != kept)
      fs::remove_all(size.bundle);
  for (const fs::path &model : modelsIn(cache)) {
    // A compile that was killed leaves these.
    for (const fs::path &partial : foldersIn(model, "[0-9x]+(\\.partial-[0-9a-f]+)+"))
      fs::remove_all(partial);
    if (sizesOf(model).empty())
      fs::remove_all(model);
  }
}

} // namespace npuvae::runtime
