#pragma once

#include <functional>

namespace npuvae {

/// Told the finished fraction of long work, from 0 to 1, on the thread that started the work.
/// May be empty.
using Progress = std::function<void(double fraction)>;

/// For the stretch of the work that starts at `start` and is `length` long, where all of it is
/// `total` long. The whole must outlive the result.
inline Progress partOf(const Progress &whole, double start, double length, double total = 1) {
  return [&whole, start, length, total](double fraction) {
    if (whole)
      whole((start + length * fraction) / total);
  };
}

} // namespace npuvae
