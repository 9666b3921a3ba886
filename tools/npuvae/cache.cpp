#include "meta/bundle/bundle_folder.h"
#include "runtime/vae/cache_folder.h"
#include "support/printable.h"
#include "tools/npuvae/commands.h"

namespace npuvae::tool {

ExitStatus cache(const CacheArguments &arguments) {
  const std::filesystem::path folder = runtime::sizeCacheFolder();
  if (folder.empty())
    throw Error("there is no cache, since neither XDG_CACHE_HOME nor HOME is set");
  const int64_t limitMb = runtime::sizeCacheLimitBytes() / 1'000'000;
  const bool clears = arguments.action == "clear";
  const auto lock =
      clears ? meta::FolderLock::forWriting(folder) : meta::FolderLock::forReading(folder);
  const std::vector<runtime::CachedSize> sizes = runtime::listCachedSizes(folder);
  double total = 0;
  for (const runtime::CachedSize &size : sizes) {
    total += size.bytes / 1e6;
    if (!clears)
      fmt::print("{:8.1f} MB  {:<16} {}\n", size.bytes / 1e6, size.bundle.filename().string(),
                 printable(size.title));
  }
  if (clears) {
    runtime::pruneSizeCache(folder, -1, {});
    fmt::print("removed {} size(s), {:.1f} MB, from {}\n", sizes.size(), total,
               printable(folder.string()));
  } else {
    fmt::print("{} size(s), {:.1f} MB of at most {}, in {}\n", sizes.size(), total, limitMb,
               printable(folder.string()));
  }
  return ExitStatus::Fine;
}

} // namespace npuvae::tool
