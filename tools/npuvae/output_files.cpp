#include "tools/npuvae/output_files.h"

#include "compiler/import/checkpoint/checkpoint_files.h"
#include "meta/bundle/bundle_folder.h"
#include "meta/bundle/manifest.h"
#include "support/files.h"
#include "support/write_protection.h"

namespace npuvae::tool {
namespace fs = std::filesystem;

void OutputFiles::spareModel(const fs::path &model) {
  if (!fs::is_directory(model))
    return spareInput(model);
  const auto lock = meta::FolderLock::forReading(model);
  if (!meta::isBundle(model)) {
    for (const fs::path &file : importer::openCheckpointFiles(model).paths)
      spareInput(file);
    return;
  }
  spareInput(model / meta::kManifestFile);
  for (const auto &[name, checksum] : meta::readManifest(model).checksums)
    spareInput(model / name);
}

void OutputFiles::spareInput(const fs::path &file) {
  std::error_code absent;
  if (const fs::path place = fs::canonical(file, absent); !absent)
    taken_.emplace(place, "an output cannot replace the input");
}

void OutputFiles::claim(const fs::path &file) {
  // A device or a pipe takes any number of writes.
  if (fs::is_other(file))
    return;
  const fs::path place = resolveDestination(file);
  refuseWriteProtected(place);
  if (const auto [entry, isFree] = taken_.emplace(place, "two outputs cannot both go to"); !isFree)
    throw Error("{} {}", entry->second, file.string());
}

} // namespace npuvae::tool
