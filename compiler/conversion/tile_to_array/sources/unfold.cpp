#include "compiler/schedule/sources/unfold.h"
#include "compiler/conversion/tile_to_array/sources/pixelwise.h"

namespace npuvae::lowering {
namespace {

class UnfoldLowering final : public PixelwiseLowering {
public:
  using PixelwiseLowering::PixelwiseLowering;

  /// A pixel of a slice is real if it comes from inside the strided image.
  Index visiblePixels(const TileScript &tile, const Place &place) const override {
    const auto inside = [](const schedule::SliceAxis &axis, const Index &slice, const Index &at) {
      const Index first = axis.firstFrom(0, slice);
      return std::array{at + axis.bias() - first, axis.firstFrom(axis.extent, slice) - first};
    };
    const schedule::Slicing &slicing = plan().sweep.source.get<schedule::Unfold>().slicing;
    const auto [left, width] = inside(slicing.across, slicing.acrossOf(tile.slice), place.left);
    const auto [top, rows] = inside(slicing.down, slicing.downOf(tile.slice), place.top);
    return tile.call(core::Opcode::Visible,
                     {place.number, place.tileWidth, left, top, width, rows, 0});
  }
};

} // namespace

std::unique_ptr<SourceLowering> lowerSource(tile::UnfoldOp op, const schedule::SweepPlan &plan) {
  return std::make_unique<UnfoldLowering>(op, plan);
}

} // namespace npuvae::lowering
