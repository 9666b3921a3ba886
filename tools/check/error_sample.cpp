#include "tools/check/error_sample.h"

#include "support/integer_math.h"

#include <numeric>

namespace npuvae::tool {
namespace {

/// In pixels. Errors further apart than this are taken to add up as powers.
constexpr int64_t kWindowSide = 8;
constexpr int64_t kSampledBlockSide = 2 * kWindowSide;
constexpr int64_t kMostSampledValues = 1 << 22;

/// Replaces each value by the sum of the window that ends at it, along one axis.
void sumWindows(std::vector<double> &values, int64_t step) {
  for (int64_t at = std::ssize(values) - 1; at >= 0; --at)
    for (int64_t back = step; back < kWindowSide * step && back <= at; back += step)
      values[at] += values[at - back];
}

} // namespace

ErrorSample::ErrorSample(const Shape &shape, std::span<const float> expected,
                         std::span<const float> actual)
    : width_(shape.size() == 4 ? shape[2] : kWindowSide), channels_(shape.back()) {
  const int64_t pixels = std::ssize(expected) / channels_;
  const int64_t oneIn = ceilDiv(std::ssize(expected), kMostSampledValues);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    // Each row of blocks is shifted against the one above, so that no column is left out.
    const int64_t block = pixel % width_ / kSampledBlockSide +
                          pixel / width_ / kSampledBlockSide * (oneIn / 3 * 2 + 1);
    if (block % oneIn != 0)
      continue;
    pixels_.push_back(pixel);
  }
  errors_.resize(pixels_.size() * channels_);
  Bf16 *to = errors_.data();
  for (const int64_t pixel : pixels_) {
    const float *from = &actual[pixel * channels_];
    to = std::transform(from, from + channels_, &expected[pixel * channels_], to,
                        [](float got, float wanted) { return Bf16::from(got - wanted); });
  }
}

double ErrorSample::effectOnPicture(std::span<const float> gradient) const {
  const int64_t pixels = std::ssize(gradient) / channels_;
  // The margin lets windows run off the edges, so that every pixel is in as many of them.
  const int64_t pitch = width_ + kWindowSide;
  std::vector<double> products((ceilDiv(pixels, width_) + kWindowSide) * pitch);
  auto error = errors_.begin();
  for (const int64_t pixel : pixels_) {
    const float *slopes = &gradient[pixel * channels_];
    products[pixel / width_ * pitch + pixel % width_] =
        std::transform_reduce(slopes, slopes + channels_, error, 0.0, std::plus(),
                              [](float slope, Bf16 each) { return slope * each.toFloat(); });
    error += channels_;
  }
  sumWindows(products, 1);
  sumWindows(products, pitch);
  const double squares =
      std::inner_product(products.begin(), products.end(), products.begin(), 0.0);
  return squares / (kWindowSide * kWindowSide) * static_cast<double>(pixels) /
         static_cast<double>(pixels_.size());
}

} // namespace npuvae::tool
