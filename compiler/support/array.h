// Immutable n-dimensional arrays, for folding constants and for evaluating in fp32.
#pragma once

#include "support/shape.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>

namespace npuvae::compiler {

inline Shape permuted(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> permutation) {
  Shape result;
  for (const int64_t axis : permutation)
    result.push_back(shape[axis]);
  return result;
}

/// The axes from 0 up, which are also the permutation that changes nothing.
inline Shape allAxes(int64_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// The permutation of `rank` axes that swaps two of them.
inline Shape swapping(int64_t rank, int64_t first, int64_t second) {
  Shape permutation = allAxes(rank);
  std::swap(permutation[first], permutation[second]);
  return permutation;
}

constexpr std::array<int64_t, 4> kToChannelsLast = {0, 2, 3, 1};
constexpr std::array<int64_t, 4> kToChannelsFirst = {0, 3, 1, 2};

/// Elements are shared and reached through strides, so only arithmetic and some reshapes copy.
/// Callers check that shapes and axes fit.
template <typename T>
class Array {
public:
  using Element = T;

  /// Row-major elements that live as long as `first` or as their other owner.
  Array(Shape shape, std::shared_ptr<const T> first)
      : shape_(std::move(shape)), strides_(rowMajorStrides(shape_)), first_(std::move(first)) {}

  Array(Shape shape, std::vector<T> values) : Array(std::move(shape), share(std::move(values))) {}

  static Array filled(const Shape &shape, T value) {
    return Array({}, std::vector<T>{value}).broadcast(shape);
  }

  const Shape &shape() const { return shape_; }
  const Shape &strides() const { return strides_; }
  int64_t size() const { return elementCount(shape_); }
  const T *data() const { return first_.get(); }
  T front() const { return *first_; }

  /// Whether one stored element stands for all of them.
  bool isFilled() const { return size() > 0 && hasStrides(Shape(shape_.size(), 0)); }

  Array transposed(llvm::ArrayRef<int64_t> permutation) const {
    return {permuted(shape_, permutation), permuted(strides_, permutation), first_};
  }

  Array broadcast(const Shape &shape) const {
    Shape strides(shape.size(), 0);
    for (size_t fromEnd = 0; fromEnd < shape_.size(); ++fromEnd)
      if (shape_.rbegin()[fromEnd] != 1)
        strides.rbegin()[fromEnd] = strides_.rbegin()[fromEnd];
    return {shape, strides, first_};
  }

  Array sliced(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const {
    Array result = *this;
    result.shape_[axis] = count;
    if (result.size() > 0) {
      result.first_ = {first_, data() + start * strides_[axis]};
      result.strides_[axis] *= count > 1 ? step : 1;
    }
    return result;
  }

  Array reshaped(const Shape &shape) const {
    return isFilled() ? filled(shape, front()) : Array(shape, rowMajor().first_);
  }

  /// The same array with its elements in order behind data().
  Array rowMajor() const { return isRowMajor() ? *this : Array(shape_, toVector()); }

  std::vector<T> toVector() const {
    if (isRowMajor())
      return std::vector<T>(data(), data() + size());
    std::vector<T> values(size());
    forEach([out = values.data()](int64_t index, T value) { out[index] = value; });
    return values;
  }

  /// From data() to the element with this row-major index.
  int64_t offsetOf(int64_t index) const {
    int64_t offset = 0;
    for (size_t axis = shape_.size(); axis-- > 0; index /= shape_[axis])
      offset += index % shape_[axis] * strides_[axis];
    return offset;
  }

  /// Calls `visit(row-major index, element)` for every element, in an order that suits the cache.
  template <typename Visitor>
  void forEach(Visitor visit) const {
    if (size() == 0)
      return;
    const Array merged = withAxesMerged();
    const int64_t rows = merged.shape_.rbegin()[1], rowStride = merged.strides_.rbegin()[1];
    const int64_t columns = merged.shape_.back(), columnStride = merged.strides_.back();
    const int64_t tile = columnStride > 1 ? kTransposeTile : columns;
    for (int64_t matrix = 0; matrix < size() / (rows * columns); ++matrix) {
      const T *source = data() + merged.offsetOf(matrix * rows * columns);
      for (int64_t top = 0; top < rows; top += tile)
        for (int64_t left = 0; left < columns; left += tile)
          for (int64_t row = top; row < std::min(rows, top + tile); ++row)
            for (int64_t column = left, end = std::min(columns, left + tile); column < end;
                 ++column)
              visit((matrix * rows + row) * columns + column,
                    source[row * rowStride + column * columnStride]);
    }
  }

private:
  static constexpr int64_t kTransposeTile = 16;

  Array(Shape shape, Shape strides, std::shared_ptr<const T> first)
      : shape_(std::move(shape)), strides_(std::move(strides)), first_(std::move(first)) {}

  static std::shared_ptr<const T> share(std::vector<T> values) {
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    return {owner, owner->data()};
  }

  static Shape rowMajorStrides(const Shape &shape) {
    Shape strides(shape.size());
    std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                        std::multiplies());
    return strides;
  }

  bool isRowMajor() const { return hasStrides(rowMajorStrides(shape_)); }

  bool hasStrides(const Shape &strides) const {
    for (size_t axis = 0; axis < shape_.size(); ++axis)
      if (shape_[axis] != 1 && strides_[axis] != strides[axis])
        return false;
    return true;
  }

  /// The same elements on as few axes as the strides allow, after two leading axes of extent 1.
  Array withAxesMerged() const {
    Array merged({1, 1}, {0, 0}, first_);
    for (const auto [extent, stride] : llvm::zip(shape_, strides_)) {
      if (extent == 1)
        continue;
      if (merged.strides_.back() != extent * stride) {
        merged.shape_.push_back(1);
        merged.strides_.push_back(0);
      }
      merged.shape_.back() *= extent;
      merged.strides_.back() = stride;
    }
    return merged;
  }

  Shape shape_;
  Shape strides_;
  std::shared_ptr<const T> first_;
};

using Floats = Array<float>;
using Integers = Array<int64_t>;

template <typename T, typename Function>
auto mapElements(const Array<T> &array, Function function) {
  using Result = std::invoke_result_t<Function, T>;
  if (array.isFilled())
    return Array<Result>::filled(array.shape(), function(array.front()));
  std::vector<Result> values(array.size());
  array.forEach([&](int64_t index, T value) { values[index] = function(value); });
  return Array<Result>(array.shape(), std::move(values));
}

/// Broadcasts both arrays to `shape` and combines them element by element.
template <typename T, typename Function>
Array<T> zipElements(const Shape &shape, const Array<T> &left, const Array<T> &right,
                     Function function) {
  if (left.isFilled() && right.isFilled())
    return Array<T>::filled(shape, function(left.front(), right.front()));
  std::vector<T> values = left.broadcast(shape).toVector();
  right.broadcast(shape).forEach([&, out = values.data()](int64_t index, T value) {
    out[index] = function(out[index], value);
  });
  return {shape, std::move(values)};
}

/// Whether every element equals `value`.
template <typename T>
bool isAll(const Array<T> &array, T value) {
  if (array.isFilled())
    return array.front() == value;
  const Array<T> ordered = array.rowMajor();
  return std::all_of(ordered.data(), ordered.data() + ordered.size(),
                     [&](T element) { return element == value; });
}

} // namespace npuvae::compiler
