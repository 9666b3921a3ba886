// Random small decoders at random sizes, through the fused array, the unfused array and the cpu.
#include "runtime/cpu/cpu_backend.h"
#include "tests/array/random_decoder.h"
#include "tests/array/simulated.h"

#include <cmath>

namespace npuvae::test {
namespace {

using compiler::Fusion;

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
  const OpCase decoder = makeRandomDecoder(GetParam());
  EXPECT_TRUE(matchesReference(simulatorWith(Fusion::Full), decoder));
  EXPECT_TRUE(matchesReference(simulatorWith(Fusion::None), decoder));
  EXPECT_TRUE(matchesReference(
      [](const ops::OpList &list) { return runtime::makeCpuBackend(list, 2); }, decoder));
  // The bound follows from the decoder's own noise, so each must be quiet enough to prove
  // something.
  EXPECT_FALSE(matchesReference(
      [](const ops::OpList &list) { return std::make_unique<FivePercentOff>(list); }, decoder));
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomDecoder, testing::Range(0U, test::seedCount(16)));

TEST(SimulatedDecoder, GivesTheSameBitsOnAnyThreadsAndEveryTime) {
  const OpCase decoder = makeOpCase("Decoder", 0);
  const device::DeviceProgram program = compileForDevice(decoder.list, Fusion::Full);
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
