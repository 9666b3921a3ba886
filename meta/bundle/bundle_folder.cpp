#include "meta/bundle/bundle_folder.h"

#include "meta/bundle/manifest.h"
#include "support/error.h"
#include "support/files.h"
#include "support/interruptions.h"
#include "support/write_protection.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

namespace npuvae::meta {
namespace fs = std::filesystem;
namespace {

/// A whole bundle whose files are on their way into the folder. Once a bundle has this name, the
/// update counts as made.
constexpr const char *kUpdateFolder = ".npuvae-update";

using Names = std::set<fs::path>;

/// Nothing if the manifest is absent, damaged or of a newer format.
std::optional<Names> listedFiles(const fs::path &folder) {
  try {
    Names names;
    for (const auto &[name, checksum] : readManifest(folder).checksums)
      names.insert(name);
    return names;
  } catch (const Error &) {
    return std::nullopt;
  }
}

/// Every step may be repeated, and the manifest goes last, so any process can take this up again.
void finishUpdate(const fs::path &folder) {
  const fs::path update = folder / kUpdateFolder;
  if (const std::optional<Names> next = listedFiles(update)) {
    for (const fs::path &name : listedFiles(folder).value_or(Names()))
      if (!next->contains(name) && isBundleFileName(name))
        fs::remove(folder / name);
    for (const fs::path &name : *next) {
      fs::create_directories((folder / name).parent_path());
      if (isBundleFileName(name) && fs::exists(update / name))
        fs::rename(update / name, folder / name);
    }
    fs::rename(update / kManifestFile, folder / kManifestFile);
  }
  fs::remove_all(update);
}

/// The user may have a file under a name that the previous bundle had no use for.
void requireNamesFree(const fs::path &folder, const Names &wanted) {
  const std::optional<Names> ours = listedFiles(folder);
  for (const fs::path &name : wanted) {
    const fs::path path = folder / name;
    const bool isTaken = fs::is_directory(path) ||
                         (ours && !ours->contains(name) && fs::exists(fs::symlink_status(path)));
    const bool isBlocked = fs::exists(path.parent_path()) && !fs::is_directory(path.parent_path());
    if (isTaken || isBlocked)
      throw Error("{} is not part of the bundle, and the new one needs its name; move it away",
                  (isTaken ? path : path.parent_path()).string());
  }
}

/// Not so for a folder that is a file system of its own, or whose parent is not ours to write in.
bool canMoveIntoFromBeside(const fs::path &folder) {
  struct stat own{};
  struct stat parent{};
  return stat(folder.c_str(), &own) == 0 && stat(folder.parent_path().c_str(), &parent) == 0 &&
         own.st_dev == parent.st_dev && access(folder.parent_path().c_str(), W_OK) == 0;
}

bool holdsOnlyIr(const fs::path &folder) {
  return fs::is_directory(folder) &&
         std::ranges::all_of(fs::recursive_directory_iterator(folder), [](const fs::path &entry) {
           return entry.extension() == ".mlir" || fs::is_directory(entry);
         });
}

/// A compile may dump its IR into the bundle's folder, and may fail after that.
bool holdsOnlyWorkOfCompiles(const fs::path &folder) {
  return fs::is_directory(folder) &&
         std::ranges::all_of(fs::directory_iterator(folder), [](const fs::path &entry) {
           return entry.filename().string().starts_with(kUpdateFolder) || holdsOnlyIr(entry);
         });
}

} // namespace

// A folder that cannot be opened fails later, with a better message. One whose file system has no
// locks is still safe for a single process.
FolderLock::FolderLock(const fs::path &folder, int operation)
    : folder_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  while (pendingInterruption() == 0)
    if (flock(folder_.number(), operation) == 0 || errno != EINTR)
      return;
  throw Error("interrupted while waiting for {}", folder.string());
}

FolderLock FolderLock::forReading(const fs::path &folder) {
  // A reader never keeps the writer's lock, since it may wait for a process that reads too.
  for (std::error_code unreadable;; forWriting(folder))
    if (FolderLock lock(folder, LOCK_SH); !fs::exists(folder / kUpdateFolder, unreadable))
      return lock;
}

FolderLock FolderLock::forWriting(const fs::path &folder) {
  FolderLock lock(folder, LOCK_EX);
  try {
    finishUpdate(folder);
  } catch (const fs::filesystem_error &error) {
    throw Error("the last compile into {} was interrupted, and cannot be completed: {}",
                folder.string(), error.code().message());
  }
  return lock;
}

void requireReplaceable(const fs::path &folder) {
  const fs::path place = resolveDestination(folder);
  const FolderLock lock = FolderLock::forReading(place);
  if (fs::exists(place) && !isBundle(place) && !holdsOnlyWorkOfCompiles(place))
    throw Error("{} exists and is not a bundle; choose another place, or remove it yourself",
                folder.string());
  refuseWriteProtected(place);
  refuseWriteProtected(place / kManifestFile);
  for (const fs::path &name : listedFiles(place).value_or(Names())) {
    refuseWriteProtected((place / name).parent_path());
    refuseWriteProtected(place / name);
  }
}

void replaceBundleFiles(const fs::path &folder,
                        const std::function<void(const fs::path &)> &write) {
  requireReplaceable(folder);
  const fs::path place = resolveDestination(folder);
  const bool isNew = !fs::exists(place);
  const Staging staging(isNew || canMoveIntoFromBeside(place) ? place : place / kUpdateFolder);
  write(staging.path());
  // This fails if another compile has made the folder meanwhile.
  if (isNew && std::rename(staging.path().c_str(), place.c_str()) == 0)
    return;

  requireReplaceable(folder);
  const FolderLock lock = FolderLock::forWriting(place);
  requireNamesFree(place, listedFiles(staging.path()).value_or(Names()));
  fs::rename(staging.path(), place / kUpdateFolder);
  finishUpdate(place);
}

} // namespace npuvae::meta
