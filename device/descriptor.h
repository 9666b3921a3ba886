#pragma once

#include "device/xdna2.h"

#include <array>
#include <optional>
#include <span>

namespace npuvae::device {

/// A DMA buffer descriptor. Addresses, lengths and steps are in words.
struct Descriptor {
  /// A wrap of 0 makes the dimension the outermost: only the length ends it.
  struct Dimension {
    int64_t wrap = 0;
    int64_t step = 1;
    int64_t padBefore = 0;
    int64_t padAfter = 0;

    friend bool operator==(const Dimension &, const Dimension &) = default;
  };

  /// Each time the descriptor is loaded it starts one step further on, until it wraps.
  struct Iteration {
    int64_t wrap = 1;
    int64_t step = 1;
    int64_t current = 0;

    friend bool operator==(const Iteration &, const Iteration &) = default;
  };

  int64_t address = 0;
  int64_t length = 0;
  /// Innermost first.
  std::array<Dimension, 4> dimensions;
  Iteration iteration;

  bool acquires = false;
  int64_t acquireLock = 0;
  /// -n waits for at least n and takes it; n waits for exactly n.
  int64_t acquireValue = 0;
  int64_t releaseLock = 0;
  /// Added to the lock when the transfer ends; 0 releases nothing.
  int64_t releaseValue = 0;

  bool hasNext = false;
  int64_t next = 0;
  bool valid = true;

  /// One past the furthest word that an iteration touches, counted from that iteration's start.
  int64_t reach() const;
  /// The same for all iterations together, counted from the address.
  int64_t reachOfAllIterations() const;

  friend bool operator==(const Descriptor &, const Descriptor &) = default;
};

/// A core's descriptor uses only the first six.
using DescriptorWords = std::array<uint32_t, 8>;

/// The first field that the tile's registers cannot hold, with its value and range.
std::optional<std::string> findOverflow(const Descriptor &descriptor, TileKind kind);

/// Throws what findOverflow finds.
DescriptorWords encode(const Descriptor &descriptor, TileKind kind);

/// Throws if a bit outside the fields above is set: packets, compression or a reserved one.
Descriptor decode(const DescriptorWords &words, TileKind kind);

} // namespace npuvae::device
