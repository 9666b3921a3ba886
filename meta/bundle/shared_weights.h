// Bundles of one model at several sizes, which keep their weights on disk only once. Their meta.bin
// is the same, and their weights.bin has the same pieces in another order. They hold hard links, so
// either can be removed without harm to the other.
#pragma once

#include "support/files.h"

namespace npuvae::meta {

/// Links `folder`'s meta.bin to that of `other`. False if that has other bytes, or the file system
/// has no hard links.
bool shareConstants(const std::filesystem::path &folder, const std::filesystem::path &other,
                    const BytePieces &constants);

/// Writes a link to `other`'s packed weights and a delta, in place of weights.bin. False if there
/// are none, or the file system has no hard links.
bool sharePackedWeights(const std::filesystem::path &folder, const std::filesystem::path &other,
                        std::span<const std::byte> weights);

/// Whether a link and a delta stand in for the bundle's weights.bin.
bool hasSharedWeights(const std::filesystem::path &folder);

/// That of the weights.bin for which they stand in.
std::string checksumOfSharedWeights(const std::filesystem::path &folder);

/// The bytes of weights.bin, in whichever form the bundle has them.
Bytes readPackedWeights(const std::filesystem::path &folder);

} // namespace npuvae::meta
