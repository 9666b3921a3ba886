#include "meta/dd/random_weights.h"

#include "ops/encode_constant.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace npuvae::meta {
namespace {

/// The standard fixes an engine's output but not a distribution's, so the scaling is done here.
std::vector<float> uniform(int64_t count, float centre, float radius, uint32_t seed) {
  std::mt19937 engine(seed);
  std::vector<float> values(count);
  for (float &value : values)
    value = centre + radius * 0x1p-31F * static_cast<float>(static_cast<int32_t>(engine()));
  return values;
}

} // namespace

Bytes randomConstant(const ops::TensorType &type, bool isFactor, uint32_t seed) {
  const Shape &shape = type.shape;
  const int64_t count = elementCount(shape);
  if (type.dtype == ops::DType::Bfp16 || type.dtype == ops::DType::Bfp16Transposed) {
    const bool transposed = type.dtype == ops::DType::Bfp16Transposed;
    const int64_t fanIn = transposed ? shape.front() : count / shape.front();
    const float radius = std::sqrt(3.0F / static_cast<float>(fanIn));
    return ops::encodeConstant(type, uniform(count, 0, radius, seed));
  }
  return ops::encodeConstant(type, uniform(count, isFactor ? 1 : 0, 0.1F, seed));
}

} // namespace npuvae::meta
