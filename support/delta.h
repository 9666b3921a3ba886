// One run of bytes told as stretches of another, for files that hold the same pieces in a new
// order.
#pragma once

#include "support/files.h"

namespace npuvae {

Bytes makeDelta(std::span<const std::byte> base, std::span<const std::byte> target);

/// Gives the target. Throws if the delta is cut short or reaches outside the base.
Bytes applyDelta(std::span<const std::byte> base, std::span<const std::byte> delta);

} // namespace npuvae
