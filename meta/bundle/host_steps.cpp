#include "meta/bundle/host_steps.h"

#include <algorithm>

namespace npuvae::meta {

void Codebook::lookUp(std::span<float> values) const {
  const int64_t count = codes(), depth = channels();
  std::vector<float> distances(count);
  for (; !values.empty(); values = values.subspan(depth)) {
    distances = biases;
    float *sums = distances.data();
    for (int64_t channel = 0; channel < depth; ++channel) {
      const float value = values[channel], *row = &weights[channel * count];
      for (int64_t code = 0; code < count; ++code)
        sums[code] += value * row[code];
    }
    const int64_t nearest = std::min_element(sums, sums + count) - sums;
    std::copy_n(&vectors[nearest * depth], depth, values.begin());
  }
}

void NoiseSource::fill(std::span<float> values) {
  std::normal_distribution<float> normal;
  for (float &value : values)
    value = normal(engine_);
}

} // namespace npuvae::meta
