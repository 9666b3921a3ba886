#include "compiler/dialect/nn/transforms/view.h"

#include <llvm/ADT/STLExtras.h>

namespace npuvae::nn {

View::View(llvm::ArrayRef<Digit> digits) {
  for (const Digit &digit : digits) {
    if (digit.extent == 1)
      continue;
    if (!digits_.empty() && digits_.back().stride == digit.extent * digit.stride)
      digits_.back() = {digits_.back().extent * digit.extent, digit.stride};
    else
      digits_.push_back(digit);
  }
}

std::optional<llvm::SmallVector<View::Digits>> View::byAxis(llvm::ArrayRef<int64_t> shape) const {
  Digits unused(digits_.rbegin(), digits_.rend());
  llvm::SmallVector<Digits> axes;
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

std::optional<View> View::transposed(llvm::ArrayRef<int64_t> shape,
                                     llvm::ArrayRef<int64_t> permutation) const {
  const auto axes = byAxis(shape);
  if (!axes)
    return std::nullopt;
  Digits digits;
  for (const int64_t axis : permutation)
    llvm::append_range(digits, (*axes)[axis]);
  return View(digits);
}

} // namespace npuvae::nn
