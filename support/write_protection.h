#pragma once

#include "support/error.h"

#include <filesystem>

namespace npuvae {

/// Throws if the file or folder exists and its mode lets nobody write to it. A rename would replace
/// such a file all the same, and root may write anywhere.
inline void refuseWriteProtected(const std::filesystem::path &path) {
  using std::filesystem::perms;
  constexpr perms kWrite = perms::owner_write | perms::group_write | perms::others_write;
  std::error_code meansAbsent;
  if (const auto found = status(path, meansAbsent);
      exists(found) && (found.permissions() & kWrite) == perms::none)
    throw Error("{} is write-protected; choose another place, or allow it with `chmod u+w`",
                path.string());
}

} // namespace npuvae
