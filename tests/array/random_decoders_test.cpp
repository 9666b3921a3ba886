// Random small decoders at random sizes, through the fused array, the unfused array and the cpu.
#include "runtime/cpu/cpu_backend.h"
#include "tests/array/simulated.h"
#include "tests/support/op_list_builder.h"

#include <cmath>

namespace npuvae::test {
namespace {

using compiler::Fusion;
using ops::TensorId;

/// Draws the size, the family, the depth, the widths and the weights from one seed.
class DecoderMaker {
public:
  explicit DecoderMaker(uint32_t seed)
      : random_(seed), upsamplings_(uniform(0, 2)), groups_(uniform(1, 4)), shape_(latentShape()),
        builder_(shape_, random_()) {}

  OpCase make() {
    const TensorId picture = uniform(0, 2) > 0 ? stableDiffusion() : tinyAutoencoder();
    return {builder_.finish(picture), randomBf16(shape_, random_()), true};
  }

private:
  int64_t uniform(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(random_() % (max - min + 1));
  }
  bool coin() { return uniform(0, 1) == 1; }
  int64_t width() { return groups_ * uniform(8, 96 / groups_); }

  ops::Shape latentShape() {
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
    x = builder_.unary(ops::Silu{}, builder_.groupNorm(x, groups_, true), kToBfp16);
    return builder_.conv(x, 3, 3);
  }

  TensorId tinyAutoencoder() {
    const int64_t channels = width();
    const auto relu = [&](TensorId x) { return builder_.unary(ops::Relu{}, x); };
    const auto block = [&](TensorId x) {
      return relu(builder_.add(conv(relu(conv(x, channels)), channels), x));
    };
    TensorId x = builder_.affine(builder_.unary(ops::Tanh{}, builder_.affine(builder_.input())));
    x = block(relu(conv(x, channels)));
    for (int64_t level = 0; level < upsamplings_; ++level)
      x = block(conv(builder_.upsample(x), channels));
    return builder_.affine(conv(x, 3));
  }

  std::mt19937 random_;
  int64_t upsamplings_;
  int64_t groups_;
  ops::Shape shape_;
  OpListBuilder builder_;
};

class FivePercentOff : public runtime::Backend {
public:
  explicit FivePercentOff(const ops::OpList &list) : right_(runtime::makeCpuBackend(list, 1)) {}

  void decode(std::span<const Bf16> input, std::span<Bf16> output, const Progress &) override {
    right_->decode(input, output, {});
    for (Bf16 &value : output)
      value = Bf16::from(1.05F * value.toFloat());
  }

private:
  std::unique_ptr<runtime::Backend> right_;
};

class RandomDecoder : public testing::TestWithParam<uint32_t> {};

TEST_P(RandomDecoder, IsRightFusedUnfusedAndOnTheCpu) {
  const OpCase decoder = DecoderMaker(GetParam()).make();
  EXPECT_TRUE(matchesReference(simulatorWith(Fusion::Full), decoder));
  EXPECT_TRUE(matchesReference(simulatorWith(Fusion::None), decoder));
  EXPECT_TRUE(matchesReference(
      [](const ops::OpList &list) { return runtime::makeCpuBackend(list, 2); }, decoder));
  // The bound follows from the decoder's own noise, so each must be quiet enough to prove
  // something.
  EXPECT_FALSE(matchesReference(
      [](const ops::OpList &list) { return std::make_unique<FivePercentOff>(list); }, decoder));
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomDecoder, testing::Range(0U, 16U));

TEST(SimulatedDecoder, GivesTheSameBitsOnAnyThreadsAndEveryTime) {
  const OpCase decoder = makeOpCase("Decoder", 0);
  const meta::DeviceProgram program = compileForDevice(decoder.list, Fusion::Full);
  EXPECT_TRUE(compileForDevice(decoder.list, Fusion::Full) == program);
  const std::vector<Bf16> expected = decode(*simulate(program, decoder.list, 1), decoder);
  for (const int threads : {2, 7}) {
    const auto backend = simulate(program, decoder.list, threads);
    decode(*backend, {decoder.list, std::vector(decoder.input.size(), Bf16::from(NAN))});
    EXPECT_EQ(decode(*backend, decoder), expected);
  }
}

} // namespace
} // namespace npuvae::test
