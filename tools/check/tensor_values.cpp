#include "tools/check/tensor_values.h"

#include "compiler/schedule/grid.h"
#include "ops/bfp16.h"
#include "support/bf16.h"
#include "support/error.h"

#include <cmath>
#include <cstring>

namespace npuvae::tool {
namespace {

using core::kBlockBytes;
using core::kBlockChannels;
using core::kPiecePixels;
using core::kPlaneChannels;
using schedule::Format;
using Visit = std::function<void(const PieceOfValues &)>;

template <typename T>
T objectAt(std::span<const std::byte> bytes, int64_t offset) {
  if (offset < 0 || offset > std::ssize(bytes) - int64_t{sizeof(T)})
    throw Error("the layer map puts a value outside its tensor; compile the model again");
  T object;
  std::memcpy(&object, &bytes[offset], sizeof(T));
  return object;
}

void visitTable(std::span<const std::byte> expected, std::span<const std::byte> actual,
                const Visit &visit) {
  using Table = core::AffineTable;
  const auto scale = [](const Table &table, int channel) {
    return Bf16{table.scaleHigh[channel]}.toFloat() + Bf16{table.scaleLow[channel]}.toFloat();
  };
  for (int64_t plane = 0; plane < std::ssize(expected) / int64_t{sizeof(Table)}; ++plane) {
    const int64_t byte = plane * int64_t{sizeof(Table)};
    const auto ours = objectAt<Table>(expected, byte);
    const auto theirs = objectAt<Table>(actual, byte);
    PieceOfValues piece;
    for (int lane = 0; lane < kPlaneChannels; ++lane) {
      // Past the last channel, a weight of zero meets the statistics of junk.
      if (!std::isnormal(scale(ours, lane)))
        continue;
      const int64_t channel = plane * kPlaneChannels + lane;
      piece.values.push_back({{0, 0, channel}, byte, scale(ours, lane), scale(theirs, lane)});
      piece.values.push_back({{0, 1, channel}, byte, ours.shift[lane], theirs.shift[lane]});
    }
    visit(piece);
  }
}

/// Reads an activation as compiler/schedule/grid.h lays it out. Rows and pixels count from the
/// border's corner here.
class GridReader {
public:
  GridReader(const device::DeviceTensor &tensor, const device::Placement &placement)
      : placement_(placement), width_(tensor.shape[1]), channels_(tensor.shape[2]),
        format_(tensor.format.starts_with("bf16")     ? Format::Bf16
                : tensor.format.starts_with("bfp16t") ? Format::Bfp16Transposed
                                                      : Format::Bfp16) {}

  int64_t widthOf(int64_t row) const {
    return placement_.border > 0 ? width_ + 2 * placement_.border
                                 : std::min(width_, placement_.pixels - row * width_);
  }

  PieceOfValues piece(int64_t row, int64_t left, int64_t plane, std::span<const std::byte> expected,
                      std::span<const std::byte> actual) const {
    const int64_t start = placement_.firstByte + row * placement_.rowBytes +
                          plane * placement_.parts * placement_.planeBytes;
    const int64_t lanes = std::min<int64_t>(kPlaneChannels, channels_ - plane * kPlaneChannels);
    PieceOfValues piece;
    for (int64_t pixel = left; pixel < std::min(left + kPiecePixels, widthOf(row)); ++pixel) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const int64_t byte = start + placement_.shiftOf(pixel) + byteOf(pixel, lane);
        const int64_t inBlock = (format_ == Format::Bfp16 ? lane : pixel) % kBlockChannels;
        if (const float value = valueAt(expected, byte, inBlock); std::isfinite(value))
          piece.values.push_back(
              {{row - placement_.border, pixel - placement_.border, plane * kPlaneChannels + lane},
               byte,
               value,
               valueAt(actual, byte, inBlock)});
      }
    }
    return piece;
  }

private:
  /// Of a value or its block, in a plane's row.
  int64_t byteOf(int64_t pixel, int64_t lane) const {
    using schedule::kQuadPixels;
    switch (format_) {
    case Format::Bf16:
      return pixel * core::kPixelBytes + lane * int64_t{sizeof(Bf16)};
    case Format::Bfp16:
      return (pixel / kQuadPixels * core::kPlaneBlocks + lane / kBlockChannels) *
                 schedule::kQuadBytes +
             pixel % kQuadPixels * kBlockBytes;
    case Format::Bfp16Transposed:
      return (pixel / kBlockChannels * kPlaneChannels + lane) * kBlockBytes;
    }
    __builtin_unreachable();
  }

  /// Parts are summed, since a low part changes altogether when the high one moves by a step.
  float valueAt(std::span<const std::byte> bytes, int64_t byte, int64_t inBlock) const {
    float sum = 0;
    for (int64_t part = 0; part < placement_.parts; ++part, byte += placement_.planeBytes) {
      std::array<float, Bfp16Block::kValues> block{};
      if (format_ == Format::Bf16)
        block[inBlock] = objectAt<Bf16>(bytes, byte).toFloat();
      else
        objectAt<Bfp16Block>(bytes, byte).decode(block);
      sum += block[inBlock];
    }
    return sum;
  }

  device::Placement placement_;
  int64_t width_;
  int64_t channels_;
  Format format_;
};

} // namespace

bool hasValues(const device::DeviceTensor &tensor) {
  return tensor.format != "moments";
}

void forEachPiece(const device::DeviceTensor &tensor, std::span<const std::byte> expected,
                  std::span<const std::byte> actual, const Visit &visit) {
  if (tensor.format == "table")
    return visitTable(expected, actual, visit);
  if (!tensor.placement || tensor.shape.size() != 3)
    throw Error("the layer map does not say where the values of {} lie; compile the model again",
                tensor.name);
  const GridReader grid(tensor, *tensor.placement);
  for (int64_t row = 0; row < tensor.shape[0] + 2 * tensor.placement->border; ++row)
    for (int64_t left = 0; left < grid.widthOf(row); left += kPiecePixels)
      for (int64_t plane = 0; plane * kPlaneChannels < tensor.shape[2]; ++plane)
        visit(grid.piece(row, left, plane, expected, actual));
}

} // namespace npuvae::tool
