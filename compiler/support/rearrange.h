// Arrays made of the elements of others. Callers check that shapes and indices fit.
#pragma once

#include "compiler/support/array.h"

namespace npuvae::compiler {

/// Counts the elements that one step along an axis passes.
inline int64_t elementsAfter(llvm::ArrayRef<int64_t> shape, int64_t axis) {
  return elementCount(shape.drop_front(axis + 1));
}

template <typename T>
Array<T> gathered(const Array<T> &array, int64_t axis, llvm::ArrayRef<int64_t> indices) {
  Shape shape = array.shape();
  const int64_t extent = std::exchange(shape[axis], std::ssize(indices));
  if (array.isFilled())
    return Array<T>::filled(shape, array.front());
  const Array<T> ordered = array.rowMajor();
  const int64_t inner = elementsAfter(shape, axis);
  std::vector<T> values;
  values.reserve(elementCount(shape));
  for (int64_t start = 0; start < array.size(); start += extent * inner)
    for (const int64_t index : indices)
      llvm::append_range(values, llvm::ArrayRef(ordered.data() + start + index * inner, inner));
  return {shape, std::move(values)};
}

template <typename T>
Array<T> concatenated(llvm::ArrayRef<Array<T>> parts, int64_t axis) {
  Shape shape = parts.front().shape();
  const Shape toFront = swapping(std::ssize(shape), 0, axis);
  shape[axis] = 0;
  std::vector<T> values;
  for (const Array<T> &part : parts) {
    shape[axis] += part.shape()[axis];
    llvm::append_range(values, part.transposed(toFront).toVector());
  }
  return Array(permuted(shape, toFront), std::move(values)).transposed(toFront);
}

/// The reverse of `gathered`: adds each element to where it came from, on an axis of `extent`.
inline Floats scattered(const Floats &array, int64_t axis, llvm::ArrayRef<int64_t> indices,
                        int64_t extent) {
  Shape shape = array.shape();
  shape[axis] = extent;
  const int64_t inner = elementsAfter(shape, axis), count = std::ssize(indices);
  std::vector<float> sums(elementCount(shape));
  array.forEach([&](int64_t index, float value) {
    const int64_t row = index / inner;
    sums[(row / count * extent + indices[row % count]) * inner + index % inner] += value;
  });
  return {shape, std::move(sums)};
}

} // namespace npuvae::compiler
