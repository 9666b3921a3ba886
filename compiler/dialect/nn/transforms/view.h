#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <optional>

namespace npuvae::nn {

/// What a chain of reshapes and transposes does, in a form that can be compared: where each element
/// of its result lies in the row-major tensor that it began with.
///
/// An element's row-major index in the result is read as a mixed-radix number. Each digit, times
/// its stride, adds to the position. A reshape keeps that index, and so leaves a view as it is.
class View {
public:
  struct Digit {
    int64_t extent;
    int64_t stride;

    friend bool operator==(const Digit &, const Digit &) = default;
  };
  /// The most significant first.
  using Digits = llvm::SmallVector<Digit, 4>;

  /// Merges and drops digits where it can, so that views with one meaning compare equal.
  explicit View(llvm::ArrayRef<Digit> digits);

  static View identity(int64_t elements) { return View(Digit{elements, 1}); }

  bool isIdentity() const { return digits_.size() <= 1; }

  /// The digits of each axis, or nothing if an axis of `shape` ends in the middle of a digit.
  std::optional<llvm::SmallVector<Digits>> byAxis(llvm::ArrayRef<int64_t> shape) const;

  /// This view, with `shape`, followed by a transpose.
  std::optional<View> transposed(llvm::ArrayRef<int64_t> shape,
                                 llvm::ArrayRef<int64_t> permutation) const;

  friend bool operator==(const View &, const View &) = default;

private:
  Digits digits_;
};

} // namespace npuvae::nn
