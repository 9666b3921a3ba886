// Bundles of one model at several sizes, which keep their weights on disk only once. Their meta.bin
// is the same, and their weights.bin has the same pieces in another order.
#pragma once

#include "support/files.h"

namespace npuvae::meta {

/// Replaces the weights in `folder` by hard links to those of `other`, and a delta. Either bundle
/// can then be removed without harm to the other. Nothing may be reading `folder`. Where the file
/// system has no hard links, it keeps its own files.
void shareWeights(const std::filesystem::path &folder, const std::filesystem::path &other);

/// Whether a link and a delta stand in for the bundle's weights.bin.
bool hasSharedWeights(const std::filesystem::path &folder);

/// The bytes of weights.bin, in whichever form the bundle has them.
Bytes readPackedWeights(const std::filesystem::path &folder);

} // namespace npuvae::meta
