#include "support/view.h"

#include <algorithm>

namespace npuvae {

View::View(const Digits &digits) {
  for (const Digit &digit : digits) {
    if (digit.extent == 1)
      continue;
    if (!digits_.empty() && digits_.back().stride == digit.extent * digit.stride)
      digits_.back() = {digits_.back().extent * digit.extent, digit.stride};
    else
      digits_.push_back(digit);
  }
}

bool View::isPermutation(Digits digits, int64_t elements) {
  std::ranges::sort(digits, {}, &Digit::stride);
  int64_t reached = 1;
  for (const auto [extent, stride] : digits) {
    if (extent < 2 || stride != reached || extent > elements / reached)
      return false;
    reached *= extent;
  }
  return reached == elements;
}

std::optional<std::vector<View::Digits>> View::byAxis(std::span<const int64_t> shape) const {
  Digits unused(digits_.rbegin(), digits_.rend());
  std::vector<Digits> axes;
  for (int64_t remaining : shape) {
    Digits &axis = axes.emplace_back();
    while (remaining > 1) {
      Digit &next = unused.back();
      const int64_t taken = std::min(remaining, next.extent);
      if (remaining % taken != 0 || next.extent % taken != 0)
        return std::nullopt;
      remaining /= taken;
      next.extent /= taken;
      axis.push_back({taken, next.extent * next.stride});
      if (next.extent == 1)
        unused.pop_back();
    }
  }
  return axes;
}

std::optional<View> View::transposed(std::span<const int64_t> shape,
                                     std::span<const int64_t> permutation) const {
  const auto axes = byAxis(shape);
  if (!axes)
    return std::nullopt;
  Digits digits;
  for (const int64_t axis : permutation)
    digits.insert(digits.end(), (*axes)[axis].begin(), (*axes)[axis].end());
  return View(digits);
}

} // namespace npuvae
