#pragma once

#include "device/xdna2.h"

#include <array>
#include <bit>
#include <optional>
#include <utility>

namespace npuvae::sim {

/// A set of streams, by their numbers.
class StreamSet {
public:
  /// The array has as many channels that send.
  static constexpr int kCapacity = 128;

  void add(int stream) { words_[stream / kBits] |= uint64_t{1} << stream % kBits; }

  void add(const StreamSet &others) {
    for (size_t word = 0; word < words_.size(); ++word)
      words_[word] |= others.words_[word];
  }

  std::optional<int> takeOne() {
    for (int word = 0; word < std::ssize(words_); ++word)
      if (const uint64_t bits = words_[word]; bits != 0) {
        words_[word] = bits & (bits - 1);
        return word * kBits + std::countr_zero(bits);
      }
    return std::nullopt;
  }

private:
  static constexpr int kBits = 64;

  std::array<uint64_t, kCapacity / kBits> words_{};
};

/// The streams that wait for each of a tile's locks.
class Sleepers {
public:
  /// Those that are woken join `awake`.
  explicit Sleepers(StreamSet &awake) : awake_(awake) {}

  void add(int stream, int lock) { onLock_[lock].add(stream); }
  void wake(int lock) { awake_.add(std::exchange(onLock_[lock], {})); }

  /// The firmware can change anything in a tile, so it wakes every stream that has an end there.
  void addEnd(int stream) { ends_.add(stream); }
  void wakeAll() { awake_.add(ends_); }

private:
  static constexpr int kMostLocks = 64;

  StreamSet &awake_;
  std::array<StreamSet, kMostLocks> onLock_;
  StreamSet ends_;
};

} // namespace npuvae::sim
