#include "runtime/installation.h"

#include <dlfcn.h>
#include <link.h>

namespace npuvae::runtime {
namespace {

std::filesystem::path findInstallationPrefix() {
  static constexpr char kInThisCode = 1;
  Dl_info symbol;
  link_map *object = nullptr;
  dladdr1(&kInThisCode, &symbol, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP);
  const bool inLibrary = object && *object->l_name != '\0';
  std::error_code unreadable;
  const std::filesystem::path above =
      std::filesystem::weakly_canonical(inLibrary ? object->l_name : "/proc/self/exe", unreadable)
          .parent_path()
          .parent_path();
  return above.filename() == "lib" ? above.parent_path() : above;
}

// Found at loading: the library's path may be relative, and the program may change its folder.
const std::filesystem::path kInstallationPrefix = findInstallationPrefix();

} // namespace

const std::filesystem::path &installationPrefix() {
  return kInstallationPrefix;
}

} // namespace npuvae::runtime
