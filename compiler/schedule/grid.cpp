#include "compiler/schedule/grid.h"

#include <algorithm>

namespace npuvae::schedule {

void Window::strideOver(const Slicing &slicing) {
  shift.inImage = slicing;
  margin = slicing.margin();
  rowStep = slicing.down.stride;
  columnStep = slicing.across.stride;
  rowsPerTile *= rowStep;
  columnsPerTile *= columnStep;
}

void Window::interleave(int64_t slices) {
  shift.channels = core::kPlaneChannels;
  planeStep = slices;
}

void GridLayout::cover(const Window &window, int64_t tilesDown, int64_t tilesAcross,
                       int64_t slices) {
  margin_ = std::max(margin_, window.margin);
  const auto span = [](int64_t count, int64_t step) { return (count - 1) * step + 1; };
  const auto [down, across, deeper] = window.shift.of(slices - 1);
  const int64_t width = across + span(window.columns, window.columnStep);
  columns_ = std::max(columns_, (tilesAcross - 1) * window.columnsPerTile + width - window.margin);
  widestWindow_ = std::max(widestWindow_, roundUp(width, kQuadPixels));
  if (window.rows > 1)
    longestStep_ = std::max(longestStep_, window.rowParities * window.rowStep);
  int64_t rows = (tilesDown - 1) * window.rowsPerTile + down +
                 span(window.rows * window.rowParities, window.rowStep) - window.margin;
  int64_t planes = window.firstPlane + deeper +
                   span(window.planes * (window.rereads ? 1 : window.turns), window.planeStep);
  if (window.isTransposed)
    std::swap(rows, planes);
  cover(rows, planes);
}

void GridLayout::cover(int64_t rows, int64_t planes) {
  rows_ = std::max(rows_, rows);
  planes_ = std::max(planes_, planes);
}

void GridLayout::fitSteps(int64_t stepBytes) {
  if (isKeptWhole_ || longestStep_ * rowBytes() <= stepBytes)
    return;
  // One quad is kept for the padding against slow strides.
  const int64_t widest = stepBytes / (longestStep_ * planes_ * pixelBytes());
  const int64_t mostOwn = (widest / kQuadPixels - 1) * kQuadPixels - 3 * widestWindow_;
  if (widestWindow_ == 0 || mostOwn < widestWindow_)
    return;
  panels_ = ceilDiv(margin_ + columns_, mostOwn);
  panelColumns_ = roundUp(ceilDiv(margin_ + columns_, panels_), kQuadPixels);
}

int64_t GridLayout::panelOf(const Window &window, int64_t tileColumn) const {
  return panels_ > 1 ? firstColumnOf(window, tileColumn) / panelColumns_ : 0;
}

bool GridLayout::isReadFrom(int64_t panel, const Window &window, int64_t tileColumn) const {
  const int64_t first = firstColumnOf(window, tileColumn) - panel * panelColumns_;
  return panels_ == 1 || (first > -overhang() && first < panelColumns_ + overhang());
}

int64_t GridLayout::planeBytes() const {
  // Runs that lie a multiple of 4 KB apart are reported to be slow. A row of one piece has long
  // runs anyway, and padding it would cost too much.
  constexpr int64_t kSlowStride = 4096;
  const int64_t unit = format_ == Format::Bf16 ? 1 : kQuadPixels;
  const int64_t pitch =
      roundUp(panels_ > 1 ? panelColumns_ + 3 * overhang() : margin_ + columns_, unit);
  const bool slow = pitch > core::kPiecePixels && pitch * pixelBytes() * planes_ % kSlowStride == 0;
  return (pitch + (slow ? unit : 0)) * pixelBytes();
}

Pattern GridLayout::oneTurn(const Window &window) const {
  return {contiguous(pixelBytes()), every(window.columnStep * pixelBytes(), window.columns),
          every(window.rowParities * window.rowStep * rowBytes(window), window.rows),
          every(window.planeStep * planeBytes(window), window.planes)};
}

Pattern GridLayout::acrossTurns(const Window &window) const {
  return {every(window.rereads ? 0 : window.planes * window.planeStep * planeBytes(window),
                window.turns),
          every(rowBytes(window), window.rowParities), every(0, window.repeats)};
}

} // namespace npuvae::schedule
