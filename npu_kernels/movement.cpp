#include "npu_kernels/lanes.h"

namespace npuvae::core::kernels {

void fill(Address to, int32_t bytes, int32_t word) {
  const auto words = aie::broadcast<int32_t, 16>(word);
  for (int32_t offset = 0; offset < bytes; offset += kBufferAlignment)
    store(to + offset, words);
}

void copy(Address to, Address from, int32_t bytes) {
  for (int32_t offset = 0; offset < bytes; offset += kBufferAlignment)
    store(to + offset, load<aie::vector<int32_t, 16>>(from + offset));
}

void upsample(Address piece, Address from) {
  constexpr int32_t kRowBytes = kPieceBytes / 2;
  for (int32_t offset = 0; offset < kRowBytes; offset += kPairBytes, from += kPixelBytes) {
    const Bf16s twice = load<Pixel>(from).grow_replicate<kLanes>();
    store(piece + offset, twice);
    store(piece + kRowBytes + offset, twice);
  }
}

void shiftChannels(Address piece, Address nextPlane, int32_t count) {
  platform::require(count >= 0 && count < kPlaneChannels, "a shift must stay within a plane");
  for (int32_t offset = 0; offset < kPieceBytes; offset += kPixelBytes)
    store(piece + offset, aie::shuffle_down_fill(load<Pixel>(piece + offset),
                                                 load<Pixel>(nextPlane + offset), count));
}

int32_t visible(int32_t first, int32_t tileWidth, int32_t left, int32_t top, int32_t width,
                int32_t fullRows, int32_t lastRowWidth) {
  platform::require(tileWidth > 0, "a tile's width must be positive");
  uint32_t bits = 0;
  int32_t y = top + first / tileWidth;
  // `start` is where the tile's row begins, counted in pixels of this piece.
  for (int32_t start = -(first % tileWidth); start < kPiecePixels; start += tileWidth, ++y) {
    if (y < 0 || y > fullRows)
      continue;
    const int32_t end = (y < fullRows ? width : lastRowWidth) - left;
    bits |= lowBits(start + (end < tileWidth ? end : tileWidth)) &
            ~lowBits(left < 0 ? start - left : start);
  }
  return static_cast<int32_t>(bits);
}

void mask(Address piece, int32_t visiblePixels, int32_t channels) {
  overwriteHiddenPixels(piece, visiblePixels, aie::zeros<bfloat16, kPlaneChannels>());
  if (channels >= kPlaneChannels)
    return;
  const auto real = realLanes(channels);
  updatePairs(piece, [&](const Bf16s &x, int32_t) { return aie::select(splat(0.0F), x, real); });
}

void pack(Address to, Address piece, int32_t transposed) {
  aie::block_vector_output_buffer_stream<bfp16ebs8, kLanes> out(platform::pointerTo<bfp16ebs8>(to));
  const auto push = [&](const Bf16s &square) {
    const Sums values(transposed != 0 ? aie::transpose(square, 8, 8) : square);
    out.push(values.to_vector<bfp16ebs8>());
  };
  for (const Address end = piece + kPieceBytes; piece < end; piece += kGroupBytes) {
    const auto pair = [&](int32_t index) { return load<Bf16s>(piece + index * kPairBytes); };
    const auto [lowFront, highFront] = aie::interleave_unzip(pair(0), pair(1), 16);
    const auto [lowBack, highBack] = aie::interleave_unzip(pair(2), pair(3), 16);
    const auto [block0, block1] = aie::interleave_unzip(lowFront, lowBack, 8);
    const auto [block2, block3] = aie::interleave_unzip(highFront, highBack, 8);
    push(block0);
    push(block1);
    push(block2);
    push(block3);
  }
}

void packByBlock(Address to, Address piece) {
  aie::block_vector_output_buffer_stream<bfp16ebs8, kLanes> out(platform::pointerTo<bfp16ebs8>(to));
  for (int32_t block = 0; block < kPlaneBlocks; ++block)
    for (int32_t group = 0; group < kPieceGroups; ++group)
      out.push(Sums(loadSquare(piece + group * kGroupBytes, block)).to_vector<bfp16ebs8>());
}

} // namespace npuvae::core::kernels
