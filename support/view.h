#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace npuvae {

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
  using Digits = std::vector<Digit>;

  View() = default;
  /// Merges and drops digits where it can, so that views with one meaning compare equal.
  explicit View(const Digits &digits);

  static View identity(int64_t elements) { return View(Digits{{elements, 1}}); }

  /// For digits that are not yet trusted: whether they reach each of so many elements once.
  static bool isPermutation(Digits digits, int64_t elements);

  const Digits &digits() const { return digits_; }
  bool isIdentity() const { return digits_.size() <= 1; }

  /// The digits of each axis, or nothing if an axis of `shape` ends in the middle of a digit.
  std::optional<std::vector<Digits>> byAxis(std::span<const int64_t> shape) const;

  /// This view, with `shape`, followed by a transpose.
  std::optional<View> transposed(std::span<const int64_t> shape,
                                 std::span<const int64_t> permutation) const;

  /// Calls `visit(index in the result, position)` for each element, in the result's order.
  template <typename Visit>
  void forEachElement(const Visit &visit) const {
    const Digit last = digits_.empty() ? Digit{1, 1} : digits_.back();
    const int64_t outerDigits = std::ssize(digits_) - 1;
    int64_t runs = 1;
    for (int64_t digit = 0; digit < outerDigits; ++digit)
      runs *= digits_[digit].extent;
    for (int64_t run = 0; run < runs; ++run) {
      int64_t start = 0;
      for (int64_t digit = outerDigits, rest = run; digit-- > 0; rest /= digits_[digit].extent)
        start += rest % digits_[digit].extent * digits_[digit].stride;
      for (int64_t step = 0; step < last.extent; ++step)
        visit(run * last.extent + step, start + step * last.stride);
    }
  }

  friend bool operator==(const View &, const View &) = default;

private:
  Digits digits_;
};

} // namespace npuvae
