// How far values lie from the expected ones.
#pragma once

#include <cmath>
#include <limits>

namespace npuvae::tool {

/// The ratio of two powers; infinite without noise.
inline double decibels(double signal, double noise) {
  return noise == 0 ? std::numeric_limits<double>::infinity() : 10 * std::log10(signal / noise);
}

/// A NaN among the values makes the noise and the largest error NaN.
struct Deviation {
  double signal = 0;
  double noise = 0;
  double largestError = 0;

  void add(double expected, double actual) {
    const double error = std::abs(actual - expected);
    *this += {expected * expected, error * error, error};
  }

  Deviation &operator+=(const Deviation &more) {
    signal += more.signal;
    noise += more.noise;
    if (more.largestError > largestError || std::isnan(more.largestError))
      largestError = more.largestError;
    return *this;
  }

  double snrDb() const { return decibels(signal, noise); }
};

} // namespace npuvae::tool
