#pragma once

#include "support/files.h"

namespace npuvae {

/// For a file that the user names, which may be a pipe such as /dev/stdin. A file that another one
/// names goes through readFile, so that a pipe in its place cannot make us wait. Throws for a Git
/// LFS pointer.
Bytes readFileOrPipe(const std::filesystem::path &path);

} // namespace npuvae
