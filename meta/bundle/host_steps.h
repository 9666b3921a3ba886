// What the host does for an input, besides reordering it.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace npuvae::meta {

/// Replaces each pixel by the nearest of a list of vectors. That needs fp32, since a rounded pixel
/// may be nearer to another.
struct Codebook {
  /// A pixel's distance to each code is pixel * weights + biases, but for a term that all share.
  /// The weights are [channels, codes].
  std::vector<float> weights;
  std::vector<float> biases;
  /// [codes, channels]
  std::vector<float> vectors;

  int64_t codes() const { return std::ssize(biases); }
  int64_t channels() const { return std::ssize(vectors) / codes(); }

  /// The values are [pixels, channels]. Of two codes that are as near, the first counts.
  void lookUp(std::span<float> values) const;

  friend bool operator==(const Codebook &, const Codebook &) = default;
};

/// Standard normal noise. With libstdc++, a seed gives what ONNX Runtime draws from it.
class NoiseSource {
public:
  explicit NoiseSource(uint32_t seed) : engine_(seed) {}

  void fill(std::span<float> values);

private:
  std::minstd_rand0 engine_;
};

} // namespace npuvae::meta
