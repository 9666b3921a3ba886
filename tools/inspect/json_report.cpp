// The layout is that of TensorRT's engine inspector, so tools that read one can read the other.
#include "support/json.h"
#include "tools/inspect/layer_report.h"

namespace npuvae::tool {
namespace {

Json tensorsOf(const LayerReport &report, const std::vector<int64_t> &indices) {
  Json tensors = Json::array();
  for (const int64_t index : indices) {
    const device::DeviceTensor &tensor = report.map.tensors[index];
    Json dimensions = tensor.shape;
    dimensions.insert(dimensions.begin(), report.batch);
    tensors.push_back(
        {{"Name", tensor.name}, {"Dimensions", dimensions}, {"Format/Datatype", tensor.format}});
  }
  return tensors;
}

std::string metadataOf(const device::Layer &layer) {
  std::string text;
  for (const std::string &node : layer.nodes)
    text += (text.empty() ? "[ONNX Layer: " : "\x1F[ONNX Layer: ") + node + "]";
  return text;
}

Json toJson(const Figures &figures) {
  const std::optional<double> &slowMatrix = figures.slowMatrixMilliseconds;
  return {{"modelled_ms", figures.activity.milliseconds()},
          {"modelled_ms_slow_matrix", slowMatrix ? Json(*slowMatrix) : Json()},
          {"pessimistic_ms", figures.pessimisticMilliseconds},
          {"dram_bytes", figures.activity.dramBytes()},
          {"dram_bytes_read", figures.activity.bytesRead},
          {"dram_bytes_written", figures.activity.bytesWritten},
          {"macs", figures.macs},
          {"executed_macs", figures.activity.macs},
          {"utilisation", figures.utilisation()},
          {"bound", figures.bound()}};
}

Json summaryOf(const LayerReport &report) {
  if (!report.device)
    return {{"modelled_ms", nullptr},
            {"pessimistic_ms", nullptr},
            {"dram_bytes", nullptr},
            {"scratch_bytes", nullptr},
            {"macs", nullptr},
            {"instruction_bytes", nullptr},
            {"why_no_device", report.whyNoDevice}};
  Json summary = toJson(report.device->total);
  summary["modelled_run_ms"] = report.device->runMilliseconds;
  summary["kernel_sets"] = report.device->kernelSets;
  summary["overlay_switches"] = report.device->overlaySwitches();
  summary["scratch_bytes"] = report.device->scratchBytes;
  summary["instruction_bytes"] = report.device->instructionBytes;
  summary["weight_bytes"] = report.device->weightBytes;
  return summary;
}

} // namespace

std::string formatAsJson(const LayerReport &report) {
  Json layers = Json::array();
  for (const device::Layer &layer : report.map.layers) {
    Json entry = report.device ? toJson(report.device->layers[layers.size()]) : Json::object();
    entry.update({{"Name", layer.name},
                  {"LayerType", layer.type},
                  {"Inputs", tensorsOf(report, layer.inputs)},
                  {"Outputs", tensorsOf(report, layer.outputs)},
                  {"precision", precisionOf(report, layer)},
                  {"TacticName", layer.tactic},
                  {"StreamId", layer.run},
                  {"Metadata", metadataOf(layer)}});
    layers.push_back(std::move(entry));
  }
  const Json json = {
      {"Layers", layers}, {"Bindings", report.bindings}, {"Summary", summaryOf(report)}};
  return formatJson(json, 2) + '\n';
}

} // namespace npuvae::tool
