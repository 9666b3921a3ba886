// What `inspect` knows about a bundle, and the three ways in which it says it.
#pragma once

#include "device/layer_map.h"
#include "meta/bundle/model_interface.h"
#include "runtime/sim/cycle_model.h"

namespace npuvae::tool {

/// A layer's figures, or their sum. All are for the whole batch.
struct Figures {
  sim::Activity activity;
  /// With the matrix kernel held to the best convolution reported from the open compiler.
  std::optional<double> slowMatrixMilliseconds;
  /// Under timing::kPessimistic.
  double pessimisticMilliseconds;
  int64_t macs;

  /// Executed arithmetic, as a share of the array's peak.
  double utilisation() const;
  /// "matrix", "vector", "dram", "firmware", or "waits" if none is busy for half the time.
  std::string_view bound() const;
};

struct DeviceFigures {
  std::vector<Figures> layers;
  Figures total;
  std::vector<double> runMilliseconds;
  int64_t scratchBytes;
  int64_t instructionBytes;
  int64_t weightBytes;
  /// There is one for each run.
  std::vector<std::string> kernelSets;

  /// For each image, with the one that leads to the next image.
  int64_t overlaySwitches() const;
};

struct LayerReport {
  std::string bundle;
  int64_t batch;
  /// A bundle for the cpu alone has the ops of its list as layers.
  device::LayerMap map;
  std::optional<DeviceFigures> device;
  std::string whyNoDevice;
  meta::ModelInterface interface;
  /// What the map calls each input, and then each output.
  std::vector<std::string> bindings;
};

/// Only JSON shows the time with a slow matrix kernel, which takes the model another pass.
LayerReport reportLayers(const std::string &bundle, bool withSlowMatrix);

/// The format of a layer's operands: "bfp16", "bfp16x2" if they are split, "mixed" if only some
/// are, or "bf16" if it is no product.
std::string_view precisionOf(const LayerReport &report, const device::Layer &layer);

/// A heading and a cell for each layer, for the text and the page alike.
struct Column {
  std::string_view heading;
  bool isNumber;
  std::vector<std::string> cells;
};
std::vector<Column> tabulate(const LayerReport &report);

/// Whole-model figures, each with how it is known.
std::vector<std::pair<std::string_view, std::string>> summarize(const LayerReport &report);

std::string formatAsText(const LayerReport &report);
std::string formatAsJson(const LayerReport &report);
std::string formatAsHtml(const LayerReport &report);

} // namespace npuvae::tool
