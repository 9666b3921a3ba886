// The products of reference.h on the processor's widest vectors, for evaluating whole models.
#pragma once

#include "ops/reference.h"

namespace npuvae::reference {

/// A dense image that someone else owns.
struct ImageView {
  Shape shape;
  const float *values;
};

/// A wide 3x3 layer uses Winograd's algorithm, whose error is still 100 dB below its result.
void fastConv(const ImageView &image, const FloatTensor &weights, const FloatTensor &bias,
              ThreadPool &pool, const ops::Conv &params, float *result);

FloatTensor fastConv(const FloatTensor &image, const FloatTensor &weights, const FloatTensor &bias,
                     ThreadPool &pool, const ops::Conv &params = {});

FloatTensor fastMatMul(const FloatTensor &left, const FloatTensor &right, ThreadPool &pool);

} // namespace npuvae::reference
