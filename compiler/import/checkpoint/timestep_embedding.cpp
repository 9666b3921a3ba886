#include "compiler/import/checkpoint/timestep_embedding.h"

namespace npuvae::importer {
namespace {

constexpr int64_t kFrequencies = 128;
constexpr float kLongestPeriod = 10'000;

std::vector<float> project(LayerBuilder &layers, const std::string &module,
                           const std::vector<float> &input, int64_t outputs) {
  const int64_t inputs = std::ssize(input);
  const Floats weights = layers.take(module + ".weight", {outputs, inputs});
  std::vector<float> result = layers.take(module + ".bias", {outputs}).toVector();
  weights.forEach([&](int64_t index, float weight) {
    result[index / inputs] += weight * input[index % inputs];
  });
  return result;
}

} // namespace

Floats embedTimestep(LayerBuilder &layers, const std::string &module, float timestep,
                     int64_t count) {
  std::vector<float> sinusoids(2 * kFrequencies);
  for (int64_t index = 0; index < kFrequencies; ++index) {
    const float angle =
        timestep * std::pow(kLongestPeriod, -static_cast<float>(index) / kFrequencies);
    sinusoids[index] = std::cos(angle);
    sinusoids[kFrequencies + index] = std::sin(angle);
  }
  const std::string stem = module + ".timestep_embedder.linear_";
  std::vector<float> hidden = project(layers, stem + "1", sinusoids, count);
  for (float &value : hidden)
    value /= 1 + std::exp(-value);
  return {{count}, project(layers, stem + "2", hidden, count)};
}

} // namespace npuvae::importer
