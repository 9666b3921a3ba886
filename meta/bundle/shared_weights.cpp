#include "meta/bundle/shared_weights.h"

#include "meta/bundle/manifest.h"
#include "meta/dd/op_list_meta.h"
#include "support/delta.h"
#include "support/error_context.h"

namespace npuvae::meta {
namespace fs = std::filesystem;
namespace {

constexpr const char *kBaseFile = "weights.base";
constexpr const char *kDeltaFile = "weights.delta";

bool link(const fs::path &existing, const fs::path &name) {
  std::error_code failure;
  fs::create_hard_link(existing, name, failure);
  return !failure;
}

void shareConstants(const fs::path &folder, const fs::path &other) {
  Staging staging(folder / kConstantsFile);
  if (fs::exists(other / kConstantsFile) &&
      asText(readFile(folder / kConstantsFile)) == asText(readFile(other / kConstantsFile)) &&
      link(other / kConstantsFile, staging.path()))
    staging.commit();
}

void sharePackedWeights(const fs::path &folder, const fs::path &other) {
  const fs::path own = folder / kWeightsFile;
  const fs::path base = other / (hasSharedWeights(other) ? kBaseFile : kWeightsFile);
  if (!fs::exists(own) || !fs::exists(base) || !link(base, folder / kBaseFile))
    return;
  writeFile(folder / kDeltaFile, makeDelta(readFile(base), readFile(own)));
  fs::remove(own);
}

} // namespace

void shareWeights(const fs::path &folder, const fs::path &other) {
  shareConstants(folder, other);
  sharePackedWeights(folder, other);
}

bool hasSharedWeights(const fs::path &folder) {
  return !fs::exists(folder / kWeightsFile) && fs::exists(folder / kDeltaFile);
}

Bytes readPackedWeights(const fs::path &folder) {
  if (!hasSharedWeights(folder))
    return readFile(folder / kWeightsFile);
  const Bytes base = readFile(folder / kBaseFile), delta = readFile(folder / kDeltaFile);
  return within((folder / kDeltaFile).string(), [&] { return applyDelta(base, delta); });
}

} // namespace npuvae::meta
