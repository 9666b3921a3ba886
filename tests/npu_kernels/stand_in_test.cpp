// The host stand-in must give the core's bytes, and refuse what the core would get wrong silently.
#include "npu_kernels/core_program.h"
#include "tests/npu_kernels/core_test.h"
#include "tests/support/throws_error.h"

#include <aie_api/aie.hpp>

#include <cmath>
#include <random>

namespace npuvae::test {
namespace {

namespace kernels = core::kernels;
using aie::rounding_mode;
using BlockValues = std::array<float, 8>;
using BlockBytes = std::array<uint8_t, 9>;
using InputStream = aie::block_vector_input_buffer_stream<bfp16ebs8, 64>;
using OutputStream = aie::block_vector_output_buffer_stream<bfp16ebs8, 64>;

// The first block of a weight file that AMD publishes with DynamicDispatch.
constexpr BlockValues kAmdsValues = {-6.25, 6.5, -1.625, 5.875, -8, -5.25, -9.625, -9.75};
constexpr BlockBytes kAmdsBytes = {0x82, 0xCE, 0x34, 0xF3, 0x2F, 0xC0, 0xD6, 0xB3, 0xB2};

constexpr BlockValues kInexact = {1, -1, 0.3F, -0.3F, 3 / 128.0F, -3 / 128.0F, 0.001F, -0.001F};
constexpr BlockBytes kInexactFloored = {0x7F, 0x40, 0xC0, 0x13, 0xEC, 0x01, 0xFE, 0x00, 0xFF};
constexpr BlockBytes kInexactToZero = {0x7F, 0x40, 0xC0, 0x13, 0xED, 0x01, 0xFF, 0x00, 0x00};
constexpr BlockBytes kInexactToEven = {0x7F, 0x40, 0xC0, 0x13, 0xED, 0x02, 0xFE, 0x00, 0x00};

constexpr BlockValues kCarrying = {255 / 128.0F, 1, -1, 0.5, 1 / 64.0F, 3 / 64.0F, 0, 0};
constexpr BlockBytes kCarryingFloored = {0x7F, 0x7F, 0x40, 0xC0, 0x20, 0x01, 0x03, 0x00, 0x00};
constexpr BlockBytes kCarryingToEven = {0x80, 0x40, 0x20, 0xE0, 0x10, 0x00, 0x02, 0x00, 0x00};

class StandIn : public CoreTest {
protected:
  using Accumulator = aie::accum<accfloat, 64>;

  static Accumulator accumulatorOf(const std::array<BlockValues, 8> &rows) {
    return Accumulator(std::bit_cast<aie::vector<float, 64>>(rows));
  }

  /// Converts and stores an operand, and reads its fourth block back from memory.
  BlockBytes encode(const BlockValues &values) {
    OutputStream(pointerTo<bfp16ebs8>(buffer(0)))
        .push(accumulatorOf({{{}, {}, {}, values}}).to_vector<bfp16ebs8>());
    return read<BlockBytes>(buffer(0) + 27);
  }

  static float narrow(float value) {
    return accumulatorOf({{{value}}}).to_vector<bfloat16>().lanes[0];
  }

  void pop(Address address, int count) {
    InputStream stream(pointerTo<bfp16ebs8>(address));
    for (int i = 0; i < count; ++i)
      stream.pop();
  }
};

TEST_F(StandIn, RoundsDownAfterReset) {
  EXPECT_EQ(encode(kAmdsValues), kAmdsBytes);
  EXPECT_EQ(encode(kInexact), kInexactFloored);
  EXPECT_EQ(encode(kCarrying), kCarryingFloored);
  EXPECT_EQ(narrow(1 + 0x7p-10F), 1);
  EXPECT_EQ(narrow(-1 - 0x1p-10F), -1 - 0x1p-7F);
  EXPECT_EQ(narrow(-1), -1);
}

TEST_F(StandIn, RoundsTowardZeroWhenToldTo) {
  aie::set_rounding(rounding_mode::symmetric_floor);
  EXPECT_EQ(encode(kAmdsValues), kAmdsBytes);
  EXPECT_EQ(encode(kInexact), kInexactToZero);
  EXPECT_EQ(narrow(-1 - 0x7p-10F), -1);
}

TEST_F(StandIn, RoundsToNearestEvenWhenToldTo) {
  aie::set_rounding(rounding_mode::conv_even);
  EXPECT_EQ(encode(kAmdsValues), kAmdsBytes);
  EXPECT_EQ(encode(kInexact), kInexactToEven);
  EXPECT_EQ(encode(kCarrying), kCarryingToEven);
  EXPECT_EQ(narrow(1 + 0x1p-8F), 1);
  EXPECT_EQ(narrow(-1 - 0x3p-8F), -1 - 0x1p-6F);
}

TEST_F(StandIn, TheCoreProgramLeavesFloorRoundingBeforeItsFirstStep) {
  core::CoreProgram program{};
  EXPECT_FALSE(program.step());
  EXPECT_EQ(encode(kInexact), kInexactFloored);
  lock(core::kScriptLock) = core::kScriptReady;
  EXPECT_TRUE(program.step());
  EXPECT_EQ(encode(kInexact), kInexactToEven);
}

TEST_F(StandIn, ThePackingKernelsPutEachBlockInItsPlace) {
  roundToNearestEven();
  constexpr int kPixel = 10, kBlock = 3;
  Piece piece{};
  for (int i = 0; i < 8; ++i)
    piece[32 * kPixel + 8 * kBlock + i] = Bf16::from(kAmdsValues[i]);

  using Packed = std::array<BlockBytes, 128>;
  Packed bySquare{}, byBlock{};
  bySquare[32 * (kPixel / 8) + 8 * kBlock + kPixel % 8] = kAmdsBytes;
  byBlock[32 * kBlock + kPixel] = kAmdsBytes;
  const auto encoded = [&](int32_t pixels, int32_t channels) {
    write(buffer(0), piece);
    kernels::mask(buffer(0), pixels, channels);
    kernels::encode(buffer(1), buffer(0), static_cast<int32_t>(core::Packing::Plain), 0);
    return read<Packed>(buffer(1));
  };
  EXPECT_EQ(encoded(1 << kPixel, 32), bySquare);
  EXPECT_EQ(encoded(~(1 << kPixel), 32), Packed{});
  EXPECT_EQ(encoded(core::kAllPixels, 8 * kBlock), Packed{});
  write(buffer(0), piece);
  kernels::toBricks(buffer(0));
  kernels::encodeByBlock(buffer(1), buffer(0));
  EXPECT_EQ(read<Packed>(buffer(1)), byBlock);
}

TEST_F(StandIn, RefusesStoresThatCouldOvertakeALoad) {
  EXPECT_THAT([] { kernels::encode(buffer(0), buffer(0), 0, 0); }, throwsError("over itself"));
  EXPECT_NO_THROW(kernels::encode(buffer(0), buffer(0), 0, core::kPieceBytes));
  EXPECT_THAT([] { kernels::narrow(buffer(0) + 512, buffer(0)); }, throwsError("yet to read"));
  EXPECT_NO_THROW(kernels::narrow(buffer(0), buffer(0)));
}

TEST_F(StandIn, TheMatrixUnitMultipliesRowsByRows) {
  // Row 2 of the left operand is AMD's block. Row 5 of the right is 1, 2, 0, 0, 0, 0, 0, -1.
  write(buffer(0) + 2 * 9, kAmdsBytes);
  write(buffer(1) + 5 * 9, BlockBytes{0x80, 0x20, 0x40, 0, 0, 0, 0, 0, 0xE0});
  const Accumulator sums = mac_8x8_8x8T(InputStream(pointerTo<bfp16ebs8>(buffer(0))).pop(),
                                        InputStream(pointerTo<bfp16ebs8>(buffer(1))).pop(),
                                        Accumulator(aie::broadcast<float, 64>(100)));
  std::array<float, 64> expected{};
  expected.fill(100);
  expected[8 * 2 + 5] += -6.25 + 2 * 6.5 + 9.75;
  EXPECT_EQ(sums.to_vector<float>().lanes, expected);
}

TEST(MatrixUnit, GivesTheSameBitsOnWideVectors) {
  using core::DecodedOperand, core::MatrixUnit, core::OperandBlocks;
  const std::optional<MatrixUnit> wide = core::wideMatrixUnit();
  if (!wide)
    GTEST_SKIP() << "this processor has no AVX-512 VBMI";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    // Every tenth round has all exponents, and so overflows, NaNs and subnormals.
    const auto draw = [&] {
      OperandBlocks blocks;
      for (Bfp16Block &block : blocks) {
        block.exponent = round % 10 == 0 ? random() : 120 + random() % 16;
        std::ranges::generate(block.mantissas, std::ref(random));
      }
      return blocks;
    };
    const OperandBlocks left = draw(), right = draw();
    std::array<float, 64> sums{};
    std::ranges::generate(sums, [&] { return std::normal_distribution<float>()(random); });
    const auto resultOf = [&](const MatrixUnit &unit) {
      DecodedOperand a, b;
      unit.decodeLeft(left, a);
      unit.decodeRight(right, b);
      std::array<float, 64> result{};
      unit.multiplyAccumulate(a, b, sums.data(), result.data());
      std::ranges::replace_if(result, [](float x) { return std::isnan(x); }, NAN);
      return std::bit_cast<std::array<uint32_t, 64>>(result);
    };
    ASSERT_EQ(resultOf(*wide), resultOf(core::portableMatrixUnit())) << round;
  }
}

TEST_F(StandIn, RefusesMisalignedVectors) {
  EXPECT_THAT([] { kernels::copy(buffer(0), buffer(1) + 32, 128); },
              throwsError("misaligned access", "alignment of 64"));
  EXPECT_THAT([] { kernels::fill(buffer(0) + 4, 128, 0); }, throwsError("misaligned access"));
  EXPECT_THAT([] { kernels::encode(buffer(0) + 8, buffer(1), 0, 0); },
              throwsError("misaligned access"));
  // A vector of 32 bytes needs only its own alignment.
  EXPECT_NO_THROW(aie::load_v<8>(pointerTo<float>(buffer(0) + 32)));
}

TEST_F(StandIn, RefusesTheStackAndWhatLiesBeyondTheMemory) {
  EXPECT_NO_THROW(kernels::fill(kMemoryBytes - 128, 128, 0));
  EXPECT_THAT([] { kernels::fill(kMemoryBytes - 64, 128, 0); }, throwsError("out of bounds"));
  EXPECT_THAT([] { kernels::fill(0, 128, 0); }, throwsError("out of bounds"));
  EXPECT_THAT([] { kernels::silu(-64, 0); }, throwsError("out of bounds"));
}

TEST_F(StandIn, RefusesCountsThatTheDevicesLoopsWouldGetWrong) {
  const auto multiplyOver = [](int32_t blocks) {
    kernels::multiply(buffer(0), buffer(1), buffer(2), 1, 16, 144, blocks, 144, 1, 1, 16);
  };
  EXPECT_NO_THROW(multiplyOver(core::kFewestTaps));
  EXPECT_THAT([&] { multiplyOver(core::kFewestTaps - 1); }, throwsError("too few rounds"));
  EXPECT_THAT([] { kernels::startSums(buffer(0), 0, buffer(1)); }, throwsError("must be positive"));
  EXPECT_THAT([] { kernels::copy(buffer(0), buffer(1), 0); }, throwsError("must be positive"));
  EXPECT_THAT([] { kernels::fill(buffer(0), 192, 0); }, throwsError("multiple of 128"));
}

TEST_F(StandIn, WalksThreeLoopsAsTheAddressUnitDoes) {
  dims_3d_t walk(2, 1, 1, 10, 100);
  for (const int step : {1, 1, 10, 1, 1, 100, 1, 1, 10})
    EXPECT_EQ(walk.step(), step);
  dims_3d_t outermostOnly(0, 1, 0, 10, 100);
  EXPECT_EQ(outermostOnly.step(), 100);
}

TEST_F(StandIn, ReadsBlockStreamsOnlyInTheWaysReportedToWork) {
  EXPECT_NO_THROW(pop(buffer(0), 20));
  EXPECT_NO_THROW(pop(buffer(0) + 9, 2));
  EXPECT_NO_THROW(pop(buffer(0) + 48, 2));
  EXPECT_THAT([&] { pop(buffer(0) + 9, 3); }, throwsError("misaligned block stream", "pop 3"));
  EXPECT_THAT([&] { pop(buffer(0) + 49, 1); }, throwsError("misaligned block stream", "49 bytes"));

  InputStream stream(pointerTo<bfp16ebs8>(buffer(0)));
  stream.pop();
  EXPECT_THAT([&] { stream.seek_byte(56); }, throwsError("must seek with its last pop"));
}

} // namespace
} // namespace npuvae::test
