#include "tools/inspect/layer_report.h"

#include "meta/bundle/bundle.h"
#include "meta/dd/op_spelling.h"
#include "ops/op_rules.h"
#include "runtime/renewal.h"
#include "tools/common/log.h"

#include <fmt/ranges.h>

#include <functional>

namespace npuvae::tool {
namespace {

constexpr double kCores = device::kColumns * device::kCoreRows;

device::LayerMap mapOf(const ops::OpList &list, const std::vector<std::string> &bindings) {
  device::LayerMap map;
  for (const ops::Tensor &tensor : list.tensors)
    map.tensors.push_back(
        {.name = tensor.name,
         .shape = {tensor.type.shape.begin() + 1, tensor.type.shape.end()},
         .format = fmt::format("{}{}", tensor.type.dtype == ops::DType::Bf16 ? "bf16" : "bfp16",
                               tensor.type.isSplit ? "x2" : ""),
         .bytes = ops::sizeInBytes(tensor.type)});
  auto binding = bindings.begin();
  for (const auto *ports : {&list.inputs, &list.outputs})
    for (const ops::TensorId id : *ports)
      map.tensors[id].name = *binding++;
  for (const ops::Op &op : list.ops)
    map.layers.push_back({.name = op.name,
                          .type = meta::spellType(list, op),
                          .tactic = "cpu",
                          .nodes = {op.name},
                          .inputs = {op.inputs.begin(), op.inputs.end()},
                          .outputs = {static_cast<int64_t>(op.output)}});
  return map;
}

std::vector<std::string> bindingsOf(const meta::ModelInterface &interface) {
  if (interface.isSimple())
    return {"input", "output"};
  std::vector<std::string> names;
  for (const auto *ports : {&interface.inputs, &interface.outputs})
    for (const meta::Port &port : *ports)
      for (int64_t frame = 0; frame < port.frames; ++frame)
        names.push_back(port.frames == 1 ? port.name : fmt::format("{}[{}]", port.name, frame));
  return names;
}

/// The array knows only the host buffer that a port lies in, and where.
device::LayerMap mapOf(const device::DeviceProgram &program,
                       const std::vector<std::string> &bindings) {
  device::LayerMap map = program.layerMap;
  for (device::DeviceTensor &tensor : map.tensors) {
    if (tensor.buffer != "input" && tensor.buffer != "output")
      continue;
    const auto &layouts = tensor.buffer == "input" ? program.inputs : program.outputs;
    const size_t binding = (tensor.buffer == "input" ? 0 : program.inputs.size()) +
                           std::ranges::count_if(layouts, [&](const device::HostLayout &layout) {
                             return layout.bufferBytes <= tensor.offset;
                           });
    if (binding < bindings.size())
      tensor.name = bindings[binding];
  }
  return map;
}

std::string describe(const meta::Port &port) {
  const bool isReordered = !port.view.isIdentity();
  return fmt::format("'{}', {} {}{}", port.name, nameOf(port.elementType),
                     fmt::join(port.shape, "x"), isReordered ? ", which the host reorders" : "");
}

using Summary = std::vector<std::pair<std::string_view, std::string>>;

Summary summarizePorts(const meta::ModelInterface &interface) {
  Summary lines;
  if (interface.isSimple())
    return lines;
  for (const size_t input : interface.passedInputs())
    lines.emplace_back("Input", describe(interface.inputs[input]));
  for (const meta::Port &port : interface.inputs) {
    if (port.codebook)
      lines.emplace_back("Host", fmt::format("looks up each pixel of '{}' among {} codes",
                                             port.name, port.codebook->codes()));
    if (port.noiseSeed)
      lines.emplace_back("Host", fmt::format("draws the noise '{}', {}, from seed {}", port.name,
                                             fmt::join(port.shape, "x"), *port.noiseSeed));
  }
  for (const size_t output : interface.passedOutputs())
    lines.emplace_back("Output", describe(interface.outputs[output]));
  for (const auto [input, output] : interface.state)
    lines.emplace_back("State", fmt::format("{}, from '{}'", describe(interface.inputs[input]),
                                            interface.outputs[output].name));
  return lines;
}

DeviceFigures model(const device::DeviceProgram &program, int64_t batch, bool withSlowMatrix) {
  std::vector assumptions = {timing::Assumptions{}, timing::kPessimistic};
  if (withSlowMatrix)
    assumptions.push_back({.matrixTeraflops = timing::kBestConvolutionTeraflops});
  const std::vector<sim::Timing> timings = sim::modelTimings(program, assumptions);
  const auto figuresOf = [&](const auto &partOf, int64_t macs) {
    Figures figures{.activity = partOf(timings[0]) * batch,
                    .pessimisticMilliseconds = (partOf(timings[1]) * batch).milliseconds(),
                    .macs = macs * batch};
    if (withSlowMatrix)
      figures.slowMatrixMilliseconds = (partOf(timings[2]) * batch).milliseconds();
    return figures;
  };
  const sim::Timing &timing = timings.front();

  DeviceFigures figures{.total = figuresOf(std::mem_fn(&sim::Timing::total), 0),
                        .scratchBytes = program.scratchBytes,
                        .weightBytes = std::ssize(program.weights),
                        .kernelSets = program.kernelSets};
  for (size_t index = 0; index < timing.layers.size(); ++index) {
    figures.layers.push_back(figuresOf([&](const sim::Timing &each) { return each.layers[index]; },
                                       program.layerMap.layers[index].macs));
    figures.total.macs += figures.layers.back().macs;
  }
  for (size_t run = 0; run < timing.runs.size(); ++run) {
    figures.runMilliseconds.push_back(timing.runs[run].milliseconds());
    figures.instructionBytes += std::ssize(program.streams[run]);
  }
  return figures;
}

double megabytes(int64_t bytes) {
  return static_cast<double>(bytes) / 1e6;
}

double billions(int64_t count) {
  return static_cast<double>(count) / 1e9;
}

std::string describeKernelSets(const DeviceFigures &device) {
  std::vector<std::string> inTurn;
  std::ranges::unique_copy(device.kernelSets, std::back_inserter(inTurn));
  if (inTurn.size() == 1)
    return inTurn.front();
  return fmt::format("{}: {} switches for each image, modelled at {:.0f} ms each",
                     fmt::join(inTurn, ", then "), device.overlaySwitches(),
                     timing::toMilliseconds(timing::kOverlaySwitchCycles));
}

Summary summarizeFigures(const LayerReport &report) {
  if (!report.device)
    return {{"For the cpu alone", report.whyNoDevice}};
  const DeviceFigures &device = *report.device;
  const sim::Activity &all = device.total.activity;
  return {
      {"Time, modelled", fmt::format("{:.1f} ms; pessimistic, {:.1f} ms (the matrix kernel at {} "
                                     "TFLOP/s, and no vector loop pipelined)",
                                     all.milliseconds(), device.total.pessimisticMilliseconds,
                                     timing::kBestConvolutionTeraflops)},
      {"Runs, modelled",
       fmt::format("{} for each image, the longest {:.1f} ms", device.runMilliseconds.size(),
                   std::ranges::max(device.runMilliseconds))},
      {"Kernel sets", describeKernelSets(device)},
      {"DRAM, counted",
       fmt::format("{:.1f} MB: {:.1f} read, {:.1f} written", megabytes(all.dramBytes()),
                   megabytes(all.bytesRead), megabytes(all.bytesWritten))},
      {"Multiply-adds, counted", fmt::format("{:.2f} G in the op list, {:.2f} G executed",
                                             billions(device.total.macs), billions(all.macs))},
      {"Sizes, counted", fmt::format("scratch {:.1f} MB, weights {:.1f} MB, instructions {:.2f} MB",
                                     megabytes(device.scratchBytes), megabytes(device.weightBytes),
                                     megabytes(device.instructionBytes))},
  };
}

} // namespace

int64_t DeviceFigures::overlaySwitches() const {
  int64_t switches = 0;
  for (size_t run = 0; run < kernelSets.size(); ++run)
    switches += kernelSets[run] != kernelSets[(run + 1) % kernelSets.size()] ? 1 : 0;
  return switches;
}

double Figures::utilisation() const {
  return static_cast<double>(activity.macs) / (activity.cycles * kCores * timing::kMacsPerProduct);
}

std::string_view Figures::bound() const {
  const double besideMatrix = activity.vectorCycles + activity.scriptCycles;
  return std::max<std::pair<double, std::string_view>>(
             {{(activity.matrixCycles + besideMatrix) / kCores,
               activity.matrixCycles > besideMatrix ? "matrix" : "vector"},
              {activity.dramCycles, "dram"},
              {activity.firmwareCycles, "firmware"},
              {activity.cycles / 2, "waits"}})
      .second;
}

LayerReport reportLayers(const std::string &bundle, bool withSlowMatrix) {
  const meta::Bundle opened(bundle);
  LayerReport report{.bundle = bundle,
                     .batch = opened.interface().inputs[0].storedShape[0],
                     .interface = opened.interface(),
                     .bindings = bindingsOf(opened.interface())};
  if (const std::optional<std::string> why = opened.whyNoDevice()) {
    report.map = mapOf(opened.loadOpList(), report.bindings);
    report.whyNoDevice = *why;
    return report;
  }
  const device::DeviceProgram program = runtime::loadRunnableProgram(opened, logInfo);
  report.map = mapOf(program, report.bindings);
  report.device = model(program, report.batch, withSlowMatrix);
  return report;
}

std::string_view precisionOf(const LayerReport &report, const device::Layer &layer) {
  bool hasPlainBlocks = false, hasSplitBlocks = false;
  for (const int64_t input : layer.inputs)
    if (const std::string &format = report.map.tensors[input].format; format.starts_with("bfp16"))
      (format.ends_with("x2") ? hasSplitBlocks : hasPlainBlocks) = true;
  if (hasSplitBlocks)
    return hasPlainBlocks ? "mixed" : "bfp16x2";
  // A product may encode its BF16 input itself.
  return hasPlainBlocks || layer.macs > 0 ? "bfp16" : "bf16";
}

std::vector<Column> tabulate(const LayerReport &report) {
  std::vector<Column> columns;
  const auto add = [&](std::string_view heading, bool isNumber, const auto &rows, auto cellOf) {
    Column &column = columns.emplace_back(Column{heading, isNumber, {}});
    for (const auto &row : rows)
      column.cells.emplace_back(std::invoke(cellOf, row));
  };
  add("Layer", false, report.map.layers, &device::Layer::name);
  add("Does", false, report.map.layers, &device::Layer::type);
  add("Precision", false, report.map.layers,
      [&](const device::Layer &layer) { return precisionOf(report, layer); });
  if (report.device) {
    const auto number = [&](std::string_view heading, int decimals, auto valueOf) {
      add(heading, true, report.device->layers,
          [&](const Figures &layer) { return fmt::format("{:.{}f}", valueOf(layer), decimals); });
    };
    number("ms", 3, [](const Figures &layer) { return layer.activity.milliseconds(); });
    number("Pessimistic", 3, [](const Figures &layer) { return layer.pessimisticMilliseconds; });
    number("DRAM MB", 1,
           [](const Figures &layer) { return megabytes(layer.activity.dramBytes()); });
    number("% of peak", 1, [](const Figures &layer) { return 100 * layer.utilisation(); });
    add("Bound", false, report.device->layers, &Figures::bound);
  }
  add("Tiling", false, report.map.layers, &device::Layer::tactic);
  return columns;
}

Summary summarize(const LayerReport &report) {
  Summary lines = summarizePorts(report.interface);
  std::ranges::move(summarizeFigures(report), std::back_inserter(lines));
  return lines;
}

} // namespace npuvae::tool
