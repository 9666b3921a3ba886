#include "npu_kernels/lanes.h"

#include <bit>

namespace npuvae::core::kernels {
namespace {

using Words = aie::vector<int32_t, kPlaneChannels>;

int32_t vectorsIn(uint32_t bytes) {
  platform::require(bytes % kFloatsBytes == 0, "a fill or a copy must be a multiple of 128 bytes");
  return static_cast<int32_t>(bytes / kFloatsBytes);
}

// Several kernels share each function that is never inlined.
[[gnu::noinline]] void regroup(Address to, Address piece) {
  platform::repeatPipelined<kBrickRows>({pointerTo(to), pointerTo(piece)}, [](LoopPointers &at) {
    storeRegrouped(at.to,
                   [&](int32_t pixel) { return load<Pixel>(at.from + pixel * kPixelBytes); });
    at.from += kBrickPixels * kPixelBytes;
  });
}

using SquareSums = aie::accum<accfloat, kSquareLanes>;

/// In a piece of bricks, a square's second brick lies this far after its first.
constexpr int32_t kToLowerBrick = kPlaneBlocks * kPixelBytes;

Pointer upperBrickOf(Pointer bricks, uint32_t square) {
  return bricks + (2 * square - square % kPlaneBlocks) * kPixelBytes;
}

auto loadBricks(const char *upper) {
  return aie::concat(load<Pixel>(upper), load<Pixel>(upper + kToLowerBrick));
}

/// Replaces each square of a piece by the sums that `compute` gives for it.
template <typename Compute>
void updateSquares(Address bricks, const Compute &compute) {
  uint32_t index = 0;
  platform::repeatCompactly(kPieceSquares, [&] {
    char *const upper = upperBrickOf(pointerTo(bricks), index++);
    const SquareSums square = compute(loadBricks(upper));
    store(upper, rounded(square.extract<kPlaneChannels>(0)));
    store(upper + kToLowerBrick, rounded(square.extract<kPlaneChannels>(1)));
  });
}

[[gnu::noinline]] void transposeIfPackedSo(Address bricks, int32_t packing) {
  if (packing == static_cast<int32_t>(Packing::Transposed))
    updateSquares(bricks,
                  [](const auto &square) { return SquareSums(aie::transpose(square, 8, 8)); });
}

/// Lays a piece out as the squares that become blocks.
void toSquares(Address to, Address piece, int32_t packing) {
  regroup(to, piece);
  transposeIfPackedSo(to, packing);
}

/// Encodes 4 runs of 4 squares. It cannot work in place: a square's blocks would fall on bricks
/// that are loaded but not yet used, which Peano is reported to get wrong. Nor does any flag choose
/// its source, which is reported to crash Peano.
[[gnu::noinline]] void pack(Address to, Address bricks, int32_t toNextSquare, int32_t toNextRun) {
  platform::require(to + kPackedPieceBytes <= bricks || bricks + kPieceBytes <= to,
                    "a piece cannot be encoded over itself");
  aie::block_vector_output_buffer_stream<bfp16ebs8, kSquareLanes> out(
      platform::pointerTo<bfp16ebs8>(to));
  Pointer run = pointerTo(bricks);
  platform::repeatCompactly(kPieceSquares / kPlaneBlocks, [&] {
    const auto square = [&](int32_t index) {
      return SquareSums(loadBricks(run + index * toNextSquare));
    };
    const SquareSums a = square(0), b = square(1), c = square(2), d = square(3);
    out.push(a.to_vector<bfp16ebs8>());
    out.push(b.to_vector<bfp16ebs8>());
    out.push(c.to_vector<bfp16ebs8>());
    out.push(d.to_vector<bfp16ebs8>());
    run += toNextRun;
  });
}

} // namespace

void fill(Address to, int32_t bytes, int32_t word) {
  const Words words = aie::broadcast<int32_t, kPlaneChannels>(word);
  Pointer target = pointerTo(to);
  platform::repeatCompactly(vectorsIn(bytes), [&] { storeNext(target, words); });
}

void copy(Address to, Address from, int32_t bytes) {
  Pointer target = pointerTo(to), source = pointerTo(from);
  platform::repeatCompactly(vectorsIn(bytes), [&] { storeNext(target, loadNext<Words>(source)); });
}

void upsample(Address piece, Address from) {
  Pointer target = pointerTo(piece), source = pointerTo(from);
  platform::repeatCompactly(kOperandRows, [&] {
    const auto pixel = loadNext<Pixel>(source);
    store(target + kPieceBytes / 2, pixel);
    storeNext(target, pixel);
    store(target + kPieceBytes / 2, pixel);
    storeNext(target, pixel);
  });
}

void shiftChannels(Address piece, Address nextPlane, int32_t count) {
  platform::require(count >= 0 && count < kPlaneChannels, "a shift must stay within a plane");
  Pointer next = pointerTo(nextPlane);
  updatePixelsCompactly(piece, [&](const Pixel &x) {
    return aie::shuffle_down_fill(x, loadNext<Pixel>(next), count);
  });
}

int32_t visible(int32_t number, int32_t tileWidth, int32_t left, int32_t top, int32_t width,
                int32_t fullRows, int32_t lastRowWidth) {
  platform::require(number >= 0 && tileWidth > 0, "a piece must lie in a tile");
  const int32_t first = number * kPiecePixels;
  const auto rowsAbove = static_cast<int32_t>(static_cast<uint32_t>(first) / tileWidth);
  uint32_t bits = 0;
  int32_t y = top + rowsAbove;
  // `start` is where the tile's row begins, counted in pixels of this piece.
  int32_t start = rowsAbove * tileWidth - first;
  do {
    const int32_t rowWidth = y < fullRows ? width : lastRowWidth;
    const int32_t end = rowWidth - left < tileWidth ? rowWidth - left : tileWidth;
    const uint32_t inRow = lowBits(start + end) & ~lowBits(left < 0 ? start - left : start);
    bits |= static_cast<uint32_t>(y) <= static_cast<uint32_t>(fullRows) ? inRow : 0;
    ++y;
    start += tileWidth;
  } while (start < kPiecePixels);
  return static_cast<int32_t>(bits);
}

// The loop is slow, so it visits only the pixels that change. At an image's edge those are few.
void mask(Address piece, int32_t visiblePixels, int32_t channels) {
  const uint32_t real = lowBits(channels);
  uint32_t left = channels < kPlaneChannels ? kAllPixels : ~visiblePixels;
  if (left == 0)
    return;
  platform::repeatCompactly(std::popcount(left), [&] {
    const int pixel = kPiecePixels - 1 - std::countl_zero(left);
    left ^= 1U << pixel;
    const Address at = piece + pixel * kPixelBytes;
    const uint32_t lanes = (visiblePixels >> pixel & 1) != 0 ? real : 0;
    store(at, aie::select(splat(0.0F), load<Pixel>(at), Lanes::from_uint32(lanes)));
  });
}

void toBricks(Address piece) {
  regroup(piece, piece);
}

void encode(Address to, Address piece, int32_t packing, int32_t spare) {
  toSquares(piece + spare, piece, packing);
  pack(to, piece + spare, kPixelBytes, 2 * kToLowerBrick);
}

void encodeByBlock(Address to, Address bricks) {
  pack(to, bricks, 2 * kToLowerBrick, kPixelBytes);
}

// A core can decode blocks only by multiplying them, so this adds their product with minus one.
void dropBlocks(Address piece, int32_t packing) {
  toSquares(piece, piece, packing);
  const auto diagonal = [](uint32_t lanes) {
    return aie::select(splat(0.0F), splat(-1.0F), Lanes::from_uint32(lanes));
  };
  const auto minusOne =
      SquareSums(aie::concat(diagonal(0x08040201), diagonal(0x80402010))).to_vector<bfp16ebs8>();
  updateSquares(piece, [&](const auto &square) {
    const SquareSums exact(square);
    return mac_8x8_8x8T(exact.to_vector<bfp16ebs8>(), minusOne, exact);
  });
  transposeIfPackedSo(piece, packing);
  regroup(piece, piece);
}

} // namespace npuvae::core::kernels
