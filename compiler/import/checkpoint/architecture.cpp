#include "compiler/import/checkpoint/architecture.h"

#include <bit>

namespace npuvae::importer {

int64_t enlargementOfDoublings(int64_t doublings) {
  constexpr int64_t kMaxDoublings =
      std::countr_zero<uint64_t>(meta::VideoConventions::kMaxEnlargement);
  if (doublings > kMaxDoublings)
    throw Error("it doubles an axis {} times, and the limit is {}", doublings, kMaxDoublings);
  return int64_t{1} << doublings;
}

int64_t patchSideOf(const VaeConfig &config, int64_t channels, int64_t unlessConfigured) {
  constexpr int64_t kColours = 3;
  const int64_t side = config.exists()
                           ? config.find("patch_size", countAt).value_or(unlessConfigured)
                           : std::lround(std::sqrt(static_cast<double>(channels) / kColours));
  if (!std::has_single_bit<uint64_t>(side) || side > channels || channels % (side * side) != 0)
    throw Error("{0} channels are no patches of {1}x{1} pixels", channels, side);
  return side;
}

void requireCount(std::string_view modules, int64_t found, int64_t configured) {
  if (found != configured)
    throw Error("its tensors have {} {} in this part, and its config {}", found, modules,
                configured);
}

} // namespace npuvae::importer
