// The products of reference.h on the processor's widest vectors, for evaluating whole models.
#pragma once

#include "ops/reference.h"

namespace npuvae::reference {

FloatTensor fastConv(const FloatTensor &image, const FloatTensor &weights, const FloatTensor &bias,
                     ThreadPool &pool, const ops::Conv &params = {});

FloatTensor fastMatMul(const FloatTensor &left, const FloatTensor &right, ThreadPool &pool);

} // namespace npuvae::reference
