// Which part of the instruction streams runs which ONNX nodes, on which tensors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace npuvae::device {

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
  friend bool operator==(const DeviceTensor &, const DeviceTensor &) = default;
};

/// Work that starts and ends with the array idle. It lasts until the next layer starts.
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
