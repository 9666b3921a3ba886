#include "tools/doctor/kernel_trials.h"

#include "ops/bfp16.h"
#include "support/error.h"
#include "support/integer_math.h"

#include <random>

namespace npuvae::tool {
namespace {

using namespace core;
using Address = int32_t;

/// A run of visible pixels that touches neither end of a piece, and a ragged count of channels.
constexpr int32_t kSomePixels = 0x0FFF'FFF8;
constexpr int32_t kSomeChannels = 21;

constexpr int32_t kLeastFill = 128;

int32_t bitsOf(float value) {
  return Bf16::from(value).bits;
}

/// Lays seeded data out in a core's memory, and lists the calls on it.
class Trial {
public:
  Trial(Opcode kernel, uint32_t seed) : kernel_(kernel), random_(seed) {}

  /// Multiples of 1/32 below 8, whose sums and products fp32 holds exactly.
  Address bf16s(int32_t count = kPieceValues) {
    return append<Bf16>(count, [&] { return Bf16::from(static_cast<float>(upTo(250)) / 32); });
  }

  /// Multiples of `step`, from -largest to largest.
  Address floats(int32_t count, int32_t largest = 8, float step = 0x1p-12F) {
    const auto steps = static_cast<int32_t>(static_cast<float>(largest) / step);
    return append<float>(count, [&] { return static_cast<float>(upTo(steps)) * step; });
  }

  Address positiveFloats(int32_t count) {
    return append<float>(count, [&] { return 9 + static_cast<float>(upTo(128)) / 16; });
  }

  /// So small and alike that fp32 holds the sum of a thousand products exactly.
  Address blocks(int32_t count) {
    return append<Bfp16Block>(count, [&] {
      Bfp16Block block{.exponent = static_cast<uint8_t>(127 + random_() % 2)};
      std::ranges::generate(block.mantissas, [&] { return static_cast<int8_t>(upTo(31)); });
      return block;
    });
  }

  Address zeros(int32_t bytes) {
    return append<std::byte>(bytes, [] { return std::byte{0}; });
  }

  Address affineTable() {
    static_assert(offsetof(AffineTable, shift) == 2 * kPixelBytes);
    const Address table = bf16s(2 * kPlaneChannels);
    floats(kPlaneChannels);
    return table;
  }

  void call(Opcode kernel, std::vector<int32_t> operands, int feeds = -1) {
    work_.calls.push_back({kernel, std::move(operands), feeds});
  }

  /// Calls the kernel that is on trial.
  void call(std::vector<int32_t> operands) { call(kernel_, std::move(operands)); }

  /// The result is all of memory, so a stray write shows too.
  CoreWork showAll(Values values) {
    return show(kFirstBufferAddress, end() - kFirstBufferAddress, values);
  }

  CoreWork show(Address address, int32_t bytes, Values values) {
    work_.resultAddress = address;
    work_.resultBytes = bytes;
    work_.values = values;
    return std::move(work_);
  }

private:
  int32_t upTo(int32_t most) { return static_cast<int32_t>(random_() % (2 * most + 1)) - most; }
  Address end() const { return kFirstBufferAddress + static_cast<int32_t>(work_.memory.size()); }

  template <typename T, typename Next>
  Address append(int32_t count, const Next &next) {
    std::vector<T> values(count);
    std::ranges::generate(values, next);
    const Address address = end();
    std::ranges::copy(std::as_bytes(std::span(values)), std::back_inserter(work_.memory));
    work_.memory.resize(roundUp(std::ssize(work_.memory), kBufferAlignment));
    return address;
  }

  Opcode kernel_;
  std::mt19937 random_;
  CoreWork work_{};
};

CoreWork tryVisible(Trial &trial) {
  // A corner in the border, the right edge, a short last row, and a piece in the middle.
  for (const std::vector<int32_t> &place : {std::vector{0, 16, -1, -1, 40, 9, 0},
                                            {1, 16, 32, 4, 40, 9, 0},
                                            {2, 32, 0, 7, 32, 9, 13},
                                            {3, 64, 64, 8, 512, 512, 0}}) {
    trial.call(Opcode::Visible, place, 2);
    trial.call(Opcode::Fill, {trial.zeros(kLeastFill), kLeastFill, 0});
  }
  return trial.showAll(Values::Bytes);
}

CoreWork tryEncode(Trial &trial) {
  for (const Packing packing : {Packing::Transposed, Packing::Plain})
    trial.call({trial.zeros(kPieceBytes), trial.bf16s(), static_cast<int32_t>(packing), 0});
  const Address inPlace = trial.bf16s();
  trial.call(
      {inPlace, inPlace, static_cast<int32_t>(Packing::Plain), trial.zeros(kPieceBytes) - inPlace});
  return trial.showAll(Values::Bytes);
}

CoreWork tryMultiply(Trial &trial) {
  constexpr int32_t kRows = 2;
  constexpr int32_t kBlocks = 8;
  constexpr int32_t kTaps = 3;
  constexpr int32_t kRowBlocks = kPiecePixels + kTaps - 1;
  constexpr auto kRowBytes = static_cast<int32_t>(roundUp(kRowBlocks * kBlockBytes, 64));
  constexpr int32_t kInputRows = kRows + kTaps - 1;
  const Address input = trial.blocks(kRowBlocks);
  for (int32_t row = 1; row < kBlocks * kInputRows; ++row)
    trial.blocks(kRowBlocks);
  const Address weights = trial.blocks(kBlocks * kTaps * kTaps * kPlaneChannels);
  const Address sums = trial.floats(kRows * kPieceValues);
  const auto multiply = [&](int32_t rows, int32_t blocks, int32_t taps, int32_t outputs) {
    trial.call({sums, input, weights, rows, kPiecePixels, kRowBytes, blocks, kInputRows * kRowBytes,
                taps, taps, outputs});
  };
  multiply(kRows, kFewestTaps, 1, kBlockChannels);
  multiply(1, kFewestTaps, 1, kRows * kPlaneChannels);
  multiply(kRows, kBlocks, kTaps, kPlaneChannels);
  return trial.show(sums, kRows * kSumsPieceBytes, Values::ExactNumbers);
}

/// GroupNorm's kernels in their order, as far as it takes to show this one's work.
CoreWork tryMoments(Trial &trial, Opcode kernel) {
  constexpr int32_t kPlanes = 2;
  const Address moments = trial.zeros(kPlanes * kMomentsBytes);
  for (int32_t plane = 0; plane < kPlanes; ++plane) {
    const Address own = moments + plane * kMomentsBytes;
    const Address more = kernel == Opcode::MergeMoments ? trial.zeros(kMomentsBytes) : own;
    trial.call(Opcode::GatherMoments, {own, trial.bf16s(), kAllPixels});
    trial.call(Opcode::GatherMoments, {more, trial.bf16s(), kAllPixels});
    if (more != own)
      trial.call({own, more});
  }
  const int32_t groupChannels = kernel == Opcode::PoolGroups ? 4 : 1;
  trial.call(Opcode::PoolGroups, {moments, kPlanes * kPlaneChannels, groupChannels});
  if (kernel != Opcode::NormTable)
    return trial.show(moments, kPlanes * kMomentsBytes, Values::Fp32);

  const Address table = trial.zeros(sizeof(AffineTable));
  trial.call({table, moments, trial.floats(2 * kPlaneChannels), std::bit_cast<int32_t>(1e-6F)});
  const Address piece = trial.bf16s();
  trial.call(Opcode::Affine, {piece, table});
  return trial.show(piece, kPieceBytes, Values::Bf16);
}

CoreWork tryPixelFactors(Trial &trial) {
  const Address pieces = trial.bf16s(2 * kPieceValues);
  for (const int32_t centers : {0, 1}) {
    const Address moments = trial.zeros(sizeof(PixelMoments)), kept = trial.bf16s();
    trial.call(Opcode::AddPixelMoments, {moments, kept, kept});
    trial.call({moments, std::bit_cast<int32_t>(1.0F / kPlaneChannels),
                std::bit_cast<int32_t>(1e-6F), centers});
    trial.call(Opcode::NormalizePixels, {pieces + centers * kPieceBytes, kept, moments});
  }
  return trial.show(pieces, 2 * kPieceBytes, Values::Bf16);
}

/// With references of 0.
Address softmaxState(Trial &trial) {
  const Address state = trial.zeros(sizeof(SoftmaxState::references));
  trial.positiveFloats(sizeof(SoftmaxState::totals) / sizeof(float));
  return state;
}

CoreWork tryRaiseReferences(Trial &trial) {
  // About half of the rows have a score that lies far enough above 0.
  const Address scores = trial.floats(2 * kPieceValues, 17, 0.25F);
  const Address state = softmaxState(trial);
  trial.call({state, scores, 2, trial.floats(kPieceValues), 1});
  return trial.show(state, sizeof(SoftmaxState) + kSumsPieceBytes, Values::Fp32);
}

CoreWork tryInvertTotals(Trial &trial) {
  const Address factors = trial.zeros(kSumsPieceBytes);
  trial.call({factors, softmaxState(trial)});
  const Address piece = trial.bf16s();
  trial.call(Opcode::ScalePixels, {piece, factors});
  return trial.show(piece, kPieceBytes, Values::Bf16);
}

} // namespace

// There is no default, so that a new kernel without a trial does not compile.
CoreWork makeKernelTrial(Opcode kernel, uint32_t seed) {
  Trial trial(kernel, seed);
  const auto once = [&](std::vector<int32_t> operands, Values values) {
    trial.call(std::move(operands));
    return trial.showAll(values);
  };
  const auto inEachMode = [&](auto modes, Values values) {
    for (const auto mode : modes)
      trial.call({trial.bf16s(), static_cast<int32_t>(mode)});
    return trial.showAll(values);
  };
  switch (kernel) {
  case Opcode::Fill:
    return once({trial.zeros(2 * kPieceBytes), kPieceBytes, 0x1234'5678}, Values::Bytes);
  case Opcode::Copy:
    return once({trial.bf16s(), trial.bf16s(), kPieceBytes}, Values::Bytes);
  case Opcode::Upsample:
    return once({trial.bf16s(), trial.bf16s()}, Values::Bytes);
  case Opcode::ShiftChannels:
    return once({trial.bf16s(), trial.bf16s(), kSomeChannels}, Values::Bytes);
  case Opcode::Visible:
    return tryVisible(trial);
  case Opcode::Mask:
    return once({trial.bf16s(), kSomePixels, kSomeChannels}, Values::Bytes);
  case Opcode::ToBricks:
    return once({trial.bf16s()}, Values::Bytes);
  case Opcode::Encode:
    return tryEncode(trial);
  case Opcode::EncodeByBlock:
    return once({trial.zeros(kPieceBytes), trial.bf16s()}, Values::Bytes);
  case Opcode::DropBlocks:
    return inEachMode(std::array{Packing::Transposed, Packing::Plain}, Values::ExactNumbers);
  case Opcode::StartSums:
    return once({trial.zeros(2 * kSumsPieceBytes), 2, trial.floats(kPlaneChannels)}, Values::Bytes);
  case Opcode::Multiply:
    return tryMultiply(trial);
  case Opcode::Narrow:
  case Opcode::NarrowLow: {
    const Address inPlace = trial.floats(kPieceValues);
    trial.call({inPlace, inPlace});
    return once({trial.bf16s(), trial.floats(kPieceValues)}, Values::ExactNumbers);
  }
  case Opcode::AddPiece:
  case Opcode::MultiplyPiece:
    return once({trial.bf16s(), trial.bf16s()}, Values::ExactNumbers);
  case Opcode::Affine:
    return once({trial.bf16s(), trial.affineTable()}, Values::ExactNumbers);
  case Opcode::Clip:
    return once({trial.bf16s(), bitsOf(-1.5F), bitsOf(6)}, Values::ExactNumbers);
  case Opcode::ScaleNegatives:
    return once({trial.bf16s(), bitsOf(0.1875F), bitsOf(0x1p-10F)}, Values::ExactNumbers);
  case Opcode::HardSwish:
  case Opcode::Reciprocal:
    return once({trial.bf16s()}, Values::Bf16);
  case Opcode::Silu: {
    const Address pieces = trial.bf16s(2 * kPieceValues);
    trial.call({pieces, 0});
    trial.call({pieces + kPieceBytes, trial.affineTable()});
    return trial.show(pieces, 2 * kPieceBytes, Values::Bf16);
  }
  case Opcode::Saturate:
    return inEachMode(std::array{Curve::Elu, Curve::Sigmoid, Curve::Tanh}, Values::Bf16);
  case Opcode::Gelu:
    return inEachMode(std::array{true, false}, Values::Bf16);
  case Opcode::GatherMoments:
  case Opcode::MergeMoments:
  case Opcode::PoolGroups:
  case Opcode::NormTable:
    return tryMoments(trial, kernel);
  case Opcode::AddScores:
    return once({trial.floats(kPieceValues), trial.bf16s()}, Values::ExactNumbers);
  case Opcode::HideScores:
    return once({trial.floats(kPieceValues), kSomeChannels}, Values::Bytes);
  case Opcode::RaiseReferences:
    return tryRaiseReferences(trial);
  case Opcode::Exponentiate: {
    const Address bricks = trial.zeros(kPieceBytes);
    trial.call({bricks, trial.floats(kPieceValues, 2),
                trial.floats(sizeof(SoftmaxState) / sizeof(float), 1)});
    return trial.show(bricks, kPieceBytes, Values::Bf16);
  }
  case Opcode::AddTotals:
    return once({softmaxState(trial), trial.bf16s()}, Values::ExactNumbers);
  case Opcode::InvertTotals:
    return tryInvertTotals(trial);
  case Opcode::ScalePixels:
    return once({trial.bf16s(), trial.bf16s(2 * kPieceValues)}, Values::ExactNumbers);
  case Opcode::AddPixelMoments:
    return once({trial.floats(sizeof(PixelMoments) / sizeof(float)), trial.bf16s(), trial.bf16s()},
                Values::ExactNumbers);
  case Opcode::PixelFactors:
    return tryPixelFactors(trial);
  case Opcode::NormalizePixels:
    return once({trial.bf16s(), trial.bf16s(), trial.affineTable()}, Values::ExactNumbers);
  case Opcode::Halt:
  case Opcode::Give:
  case Opcode::Take:
  case Opcode::SkipUnlessBelow:
  case Opcode::Repeat:
  case Opcode::MultiplyAdd:
  case Opcode::Divide:
  case Opcode::Remainder:
    break;
  }
  throw Error("step {} of a script is no kernel", static_cast<int>(kernel));
}

CoreWork makeScriptTrial(uint32_t seed) {
  Trial trial(Opcode::Fill, seed);
  const auto fillWithResultOf = [&](Opcode step, std::vector<int32_t> operands) {
    trial.call(step, std::move(operands), 2);
    trial.call({trial.zeros(kLeastFill), kLeastFill, 0});
  };
  fillWithResultOf(Opcode::MultiplyAdd, {70'001, -60'013, 5, 1 << 20});
  fillWithResultOf(Opcode::Divide, {2'000'000'011, 37});
  fillWithResultOf(Opcode::Remainder, {2'000'000'011, 37});
  for (const int32_t value : {-1, 2, 3}) {
    trial.call(Opcode::SkipUnlessBelow, {value, 3});
    trial.call({trial.zeros(kLeastFill), kLeastFill, value});
  }
  trial.call(Opcode::AddPiece, {trial.bf16s(), trial.bf16s()});
  trial.call(Opcode::Repeat, {3});
  return trial.showAll(Values::ExactNumbers);
}

} // namespace npuvae::tool
