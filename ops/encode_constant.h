#pragma once

#include "ops/op_list.h"
#include "support/bf16.h"
#include "support/bytes.h"

namespace npuvae::ops {

/// The bytes of a constant of this type. `values` are in the order of those bytes.
inline Bytes encodeConstant(const TensorType &type, const std::vector<float> &values) {
  if (type.dtype == DType::F32)
    return copyAsBytes(values);
  if (type.dtype == DType::Bf16)
    return copyAsBytes(toBf16Parts(values));
  const int64_t rowLength = type.dtype == DType::Bfp16 ? type.shape.back() : type.shape.front();
  return copyAsBytes((type.isSplit ? encodeSplitBfp16Rows : encodeBfp16Rows)(values, rowLength));
}

} // namespace npuvae::ops
