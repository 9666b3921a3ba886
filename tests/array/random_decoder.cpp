#include "tests/array/random_decoder.h"

#include "tests/support/op_list_builder.h"

namespace npuvae::test {
namespace {

using ops::TensorId;

class DecoderMaker {
public:
  explicit DecoderMaker(uint32_t seed)
      : random_(seed), upsamplings_(uniform(0, 2)), groups_(uniform(1, 4)), shape_(latentShape()),
        builder_(shape_, random_()) {}

  OpCase make() {
    const int64_t family = uniform(0, 3);
    const TensorId picture = family == 0   ? tinyAutoencoder()
                             : family == 1 ? videoStep()
                                           : stableDiffusion();
    return {builder_.finish(picture), randomBf16(shape_, random_()), true};
  }

private:
  int64_t uniform(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(random_() % (max - min + 1));
  }
  bool coin() { return uniform(0, 1) == 1; }
  int64_t width() { return groups_ * uniform(8, 96 / groups_); }

  Shape latentShape() {
    const int64_t longSide = uniform(3, 80 >> upsamplings_);
    const int64_t shortSide = uniform(2, 12 >> upsamplings_ / 2);
    const bool isWide = coin();
    return {uniform(0, 3) == 0 ? 2 : 1, isWide ? shortSide : longSide,
            isWide ? longSide : shortSide, 4 << uniform(0, 3)};
  }

  TensorId conv(TensorId x, int64_t channels, int64_t kernel = 3) {
    return builder_.conv(builder_.convert(x), channels, kernel);
  }

  TensorId stableDiffusion() {
    TensorId x = coin() ? conv(builder_.input(), shape_[3], 1) : builder_.input();
    int64_t channels = width();
    x = builder_.residualBlock(conv(x, channels), channels, groups_);
    if (uniform(0, 3) > 0)
      x = builder_.attentionBlock(x, groups_);
    for (int64_t level = 0; level < upsamplings_; ++level) {
      x = conv(builder_.upsample(x), channels);
      channels = coin() ? channels : width();
      x = builder_.residualBlock(x, channels, groups_);
    }
    x = builder_.unary(ops::Pointwise{ops::PointwiseKind::Silu},
                       builder_.groupNorm(x, groups_, true), kToBfp16);
    return builder_.conv(x, 3, 3);
  }

  /// Each convolution sums two or three frames, which have been through a pixel norm.
  TensorId videoStep() {
    const int64_t channels = width();
    const auto activated = [&](TensorId x) {
      const TensorId normal = builder_.affine(builder_.unary(ops::PixelNorm{1e-6F, coin()}, x));
      return builder_.unary(ops::Pointwise{ops::PointwiseKind::Silu}, normal, kToBfp16);
    };
    TensorId x = conv(builder_.input(), channels);
    for (int64_t level = 0; level <= upsamplings_; ++level) {
      if (level > 0)
        x = conv(builder_.upsample(x), channels);
      const TensorId frame = activated(x);
      TensorId sum = builder_.conv(frame, channels, 3);
      for (int64_t earlier = uniform(1, 2); earlier > 0; --earlier)
        sum = builder_.add(sum, builder_.conv(coin() ? frame : builder_.convert(x), channels, 3));
      x = builder_.add(sum, x);
    }
    return builder_.conv(activated(x), 3, 3);
  }

  TensorId tinyAutoencoder() {
    const int64_t channels = width();
    const auto relu = [&](TensorId x) {
      return builder_.unary(ops::Pointwise{ops::PointwiseKind::Relu}, x);
    };
    const auto block = [&](TensorId x) {
      return relu(builder_.add(conv(relu(conv(x, channels)), channels), x));
    };
    TensorId x = builder_.affine(builder_.unary(ops::Pointwise{ops::PointwiseKind::Tanh},
                                                builder_.affine(builder_.input())));
    x = block(relu(conv(x, channels)));
    for (int64_t level = 0; level < upsamplings_; ++level)
      x = block(conv(builder_.upsample(x), channels));
    return builder_.affine(conv(x, 3));
  }

  std::mt19937 random_;
  int64_t upsamplings_;
  int64_t groups_;
  Shape shape_;
  OpListBuilder builder_;
};

} // namespace

OpCase makeRandomDecoder(uint32_t seed) {
  return DecoderMaker(seed).make();
}

} // namespace npuvae::test
