#include "meta/bundle/shared_weights.h"

#include "meta/bundle/manifest.h"
#include "meta/dd/op_list_meta.h"
#include "support/delta.h"
#include "support/error_context.h"
#include "support/mapped_file.h"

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

bool holds(const fs::path &file, const BytePieces &pieces) {
  const MappedFile mapped(file);
  std::string_view rest = asText(mapped.bytes());
  for (const std::span<const std::byte> piece : pieces) {
    if (!rest.starts_with(asText(piece)))
      return false;
    rest.remove_prefix(piece.size());
  }
  return rest.empty();
}

} // namespace

bool shareConstants(const fs::path &folder, const fs::path &other, const BytePieces &constants) {
  const fs::path file = other / kConstantsFile;
  return fs::exists(file) && holds(file, constants) && link(file, folder / kConstantsFile);
}

bool sharePackedWeights(const fs::path &folder, const fs::path &other,
                        std::span<const std::byte> weights) {
  const fs::path base = other / (hasSharedWeights(other) ? kBaseFile : kWeightsFile);
  if (!link(base, folder / kBaseFile))
    return false;
  writeFile(folder / kDeltaFile, makeDelta(MappedFile(base).bytes(), weights));
  return true;
}

bool hasSharedWeights(const fs::path &folder) {
  return !fs::exists(folder / kWeightsFile) && fs::exists(folder / kDeltaFile);
}

std::string checksumOfSharedWeights(const fs::path &folder) {
  const MappedFile base(folder / kBaseFile), delta(folder / kDeltaFile);
  return within((folder / kDeltaFile).string(),
                [&] { return checksumOfPieces(piecesOfTarget(base.bytes(), delta.bytes())); });
}

Bytes readPackedWeights(const fs::path &folder) {
  if (!hasSharedWeights(folder))
    return readFile(folder / kWeightsFile);
  const MappedFile base(folder / kBaseFile), delta(folder / kDeltaFile);
  return within((folder / kDeltaFile).string(),
                [&] { return applyDelta(base.bytes(), delta.bytes()); });
}

} // namespace npuvae::meta
