// Which part of the instruction streams runs which ONNX nodes, on which tensors.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace npuvae::device {

/// Where the pixels of an activation lie among its bytes. The other bytes hold junk.
struct Placement {
  /// The top left pixel of the border.
  int64_t firstByte;
  int64_t rowBytes;
  /// A split value has several parts, and each plane of channels is followed by its others.
  int64_t planeBytes;
  int64_t parts;
  /// Rows and columns of zeros on every side.
  int64_t border;
  /// Without the border. The last row may be short.
  int64_t pixels;
  /// A grid with very long rows lies in panels of so many columns. The first panel has some
  /// columns before the border, and each further one moves its pixels on by `panelShift` bytes.
  int64_t panelColumns = 0;
  int64_t columnsBefore = 0;
  int64_t panelShift = 0;

  /// What the panels add to the place of a pixel in this column, counted from the border's left.
  int64_t shiftOf(int64_t column) const {
    return panelColumns > 0 ? (columnsBefore + column) / panelColumns * panelShift : 0;
  }

  std::vector<int64_t> fields() const {
    std::vector<int64_t> fields = {firstByte, rowBytes, planeBytes, parts, border, pixels};
    if (panelColumns > 0)
      fields.insert(fields.end(), {panelColumns, columnsBefore, panelShift});
    return fields;
  }

  /// Nothing unless they are as many as fields() gives.
  static std::optional<Placement> of(std::span<const int64_t> fields) {
    constexpr size_t kWithoutPanels = 6;
    std::array<int64_t, sizeof(Placement) / sizeof(int64_t)> all{};
    if (fields.size() != kWithoutPanels && fields.size() != all.size())
      return std::nullopt;
    std::ranges::copy(fields, all.begin());
    return std::bit_cast<Placement>(all);
  }

  friend bool operator==(const Placement &, const Placement &) = default;
};

/// An activation, moments or a table in DRAM.
struct DeviceTensor {
  std::string name;
  /// [rows, pixels per row, channels] of an activation; empty for the others.
  std::vector<int64_t> shape;
  std::string format;
  /// "input", "output", "scratch" or "weights".
  std::string buffer;
  int64_t offset;
  int64_t bytes;
  /// Only of an activation.
  std::optional<Placement> placement;
  friend bool operator==(const DeviceTensor &, const DeviceTensor &) = default;
};

/// Work that starts and ends with nothing moving. It lasts until the next layer starts, and may set
/// later ones up. So a run may be cut short before any layer, but cannot start at one.
struct Layer {
  std::string name;
  std::string type;
  std::string tactic;
  std::vector<std::string> nodes;
  /// Indices into LayerMap::tensors.
  std::vector<int64_t> inputs;
  std::vector<int64_t> outputs;
  /// Multiply-adds of the op list. The array may execute fewer, or more.
  int64_t macs;
  int64_t run;
  int64_t firstByte;
  friend bool operator==(const Layer &, const Layer &) = default;
};

struct LayerMap {
  std::vector<DeviceTensor> tensors;
  std::vector<Layer> layers;
  friend bool operator==(const LayerMap &, const LayerMap &) = default;
};

} // namespace npuvae::device
