#include "npu_kernels/lanes.h"

namespace npuvae::core::kernels {
namespace {

using OperandStream = aie::block_vector_input_buffer_stream<bfp16ebs8, kSquareLanes>;
using Square = aie::accum<accfloat, kSquareLanes>;

/// The sums of a square's 8 pixels.
constexpr int32_t kSquareRowBytes = 2 * kBrickRowBytes;

Square loadSquare(const char *upper) {
  return aie::concat(Sums(load<Floats>(upper)), Sums(load<Floats>(upper + kBrickRowBytes)));
}

void storeSquare(Pointer upper, const Square &square) {
  store(upper, square.extract<kPlaneChannels>(0).to_vector<float>());
  store(upper + kBrickRowBytes, square.extract<kPlaneChannels>(1).to_vector<float>());
}

OperandStream openAt(Address address) {
  OperandStream stream(platform::pointerTo<bfp16ebs8>(address & -kBufferAlignment));
  stream.seek_byte(address & (kBufferAlignment - 1));
  return stream;
}

struct Reduction {
  int32_t rounds;
  /// From the end of one tap's pixels to the next tap's. The load unit follows it by itself.
  dims_3d_t taps;

  /// 16 pixels by 16 outputs: the four accumulators that can stay in registers.
  void addTo(Pointer sums, Address input, Address weights) const {
    Square sums00 = loadSquare(sums);
    Square sums01 = loadSquare(sums + kFloatsBytes);
    Square sums10 = loadSquare(sums + kSquareRowBytes);
    Square sums11 = loadSquare(sums + kSquareRowBytes + kFloatsBytes);

    OperandStream pixels = openAt(input);
    OperandStream outputs = openAt(weights);
    dims_3d_t walk = taps;
    // One flat loop, so that the compiler can pipeline it.
    platform::repeatProducts<kFewestTaps>(rounds, [&] {
      const auto pixels0 = pixels.pop();
      const auto pixels1 = pixels.pop_seek_byte(walk);
      const auto outputs0 = outputs.pop();
      const auto outputs1 = outputs.pop_seek(kPlaneBlocks - 2);
      sums00 = mac_8x8_8x8T(pixels0, outputs0, sums00);
      sums01 = mac_8x8_8x8T(pixels0, outputs1, sums01);
      sums10 = mac_8x8_8x8T(pixels1, outputs0, sums10);
      sums11 = mac_8x8_8x8T(pixels1, outputs1, sums11);
    });

    storeSquare(sums, sums00);
    storeSquare(sums + kFloatsBytes, sums01);
    storeSquare(sums + kSquareRowBytes, sums10);
    storeSquare(sums + kSquareRowBytes + kFloatsBytes, sums11);
  }
};

} // namespace

void startSums(Address sums, int32_t pieces, Address bias) {
  const auto brickOf = [biases = pointerTo(bias)](int32_t block) {
    return load<aie::vector<float, kBlockChannels>>(biases + 4 * kBlockChannels * block)
        .grow_replicate<kPlaneChannels>();
  };
  const Floats first = brickOf(0), second = brickOf(1), third = brickOf(2), fourth = brickOf(3);
  Pointer target = pointerTo(sums);
  repeat(pieces * kBrickRows, 1, [&](int32_t) {
    storeNext(target, first);
    storeNext(target, second);
    storeNext(target, third);
    storeNext(target, fourth);
  });
}

void multiply(Address sums, Address input, Address weights, int32_t rows, int32_t width,
              int32_t rowBytes, int32_t blocks, int32_t blockBytes, int32_t tapRows,
              int32_t tapColumns, int32_t outputs) {
  const int32_t toNextColumn = kBlockBytes - 2 * kOperandBytes;
  const int32_t toNextRow = toNextColumn + rowBytes - tapColumns * kBlockBytes;
  const int32_t toNextBlock = toNextRow + blockBytes - tapRows * rowBytes;
  const Reduction reduction{
      blocks * tapRows * tapColumns,
      dims_3d_t(tapColumns - 1, toNextColumn, tapRows - 1, toNextRow, toNextBlock)};
  const int32_t outputBlocks = outputs > 2 * kBlockChannels ? kPlaneBlocks : 2;
  repeat(outputs, kPlaneChannels, [&](int32_t) {
    repeat(rows, 1, [&](int32_t row) {
      repeat(width, 2 * kOperandRows, [&](int32_t x) {
        repeat(outputBlocks, 2, [&](int32_t block) {
          reduction.addTo(pointerTo(sums + block * kFloatsBytes),
                          input + row * rowBytes + x * kBlockBytes,
                          weights + block * kOperandBytes);
        });
        sums += 2 * kSquareRowBytes;
      });
    });
    weights += reduction.rounds * kPlaneBlocks * kOperandBytes;
  });
}

void narrow(Address piece, Address sums) {
  platform::repeatPipelined<kBrickRows>({pointerTo(piece), pointerTo(sums)}, [](LoopPointers &at) {
    storeRegrouped(at.to, [&](int32_t block) {
      return rounded(load<Floats>(at.from + block * kFloatsBytes));
    });
    at.from += kBrickRowBytes;
  });
}

void narrowLow(Address bricks, Address sums) {
  Pointer target = pointerTo(bricks), source = pointerTo(sums);
  platform::repeatCompactly(kPiecePixels, [&] {
    const Sums exact(loadNext<Floats>(source));
    storeNext(target, restOf(exact, rounded(exact)));
  });
}

} // namespace npuvae::core::kernels
