// One run of bytes told as stretches of another, for files that hold the same pieces in a new
// order.
#pragma once

#include "support/files.h"

namespace npuvae {

Bytes makeDelta(std::span<const std::byte> base, std::span<const std::byte> target);

/// The target, as stretches of the two. Throws if the delta is cut short or reaches outside the
/// base.
BytePieces piecesOfTarget(std::span<const std::byte> base, std::span<const std::byte> delta);

/// Joins those pieces.
Bytes applyDelta(std::span<const std::byte> base, std::span<const std::byte> delta);

} // namespace npuvae
