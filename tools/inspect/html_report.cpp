#include "tools/common/html.h"
#include "tools/inspect/layer_report.h"

#include <fmt/format.h>

#include <cmath>

namespace npuvae::tool {
namespace {

// A chart's plot, inside margins for the axes.
constexpr double kLeft = 70;
constexpr double kTop = 10;
constexpr double kWidth = 900;
constexpr double kHeight = 340;
constexpr double kBottom = kTop + kHeight;

std::string chart(std::string_view heading, std::string_view across, std::string_view up,
                  std::string_view shapes, std::string_view caption) {
  constexpr double kRight = kLeft + kWidth + 30, kEnd = kBottom + 42;
  return fmt::format("<h2>{}</h2>\n<figure><svg viewBox=\"0 0 {} {}\" role=\"img\">\n{}{}</svg>\n"
                     "<figcaption>{}</figcaption></figure>\n",
                     heading, kRight, kEnd, shapes, axisTitles(across, up, kRight, kEnd), caption);
}

std::string tickAcross(double x, std::string_view label) {
  return fmt::format(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/>)"
                     R"(<text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)"
                     "\n",
                     x, kTop, kBottom, kBottom + 16, label);
}

std::string tickUp(double y, std::string_view label) {
  return fmt::format(R"(<path class="grid" d="M{0} {1:.1f}h{2}"/>)"
                     R"(<text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4}</text>)"
                     "\n",
                     kLeft, y, kWidth, kLeft - 6, label);
}

std::string roofline(const LayerReport &report, const DeviceFigures &device) {
  constexpr int kDecadesAcross = 4;
  constexpr int kDecadesUp = 3;
  const auto across = [](double flopsPerByte) {
    return kLeft + kWidth * std::clamp(std::log10(flopsPerByte) / kDecadesAcross, 0.0, 1.0);
  };
  const auto up = [](double teraflops) {
    return kBottom - kHeight * std::clamp(std::log10(10 * teraflops) / kDecadesUp, 0.0, 1.0);
  };
  std::string shapes;
  for (int decade = 0; decade <= kDecadesAcross; ++decade) {
    const double value = std::pow(10, decade);
    shapes += tickAcross(across(value), fmt::format("{}", value));
    if (decade <= kDecadesUp)
      shapes += tickUp(up(value / 10), fmt::format("{}", value / 10));
  }

  const double terabytes = timing::kDramBothWaysBytesPerCycle * timing::kCyclesPerSecond / 1e12;
  const double ceiling = timing::kTunedGemmTeraflops;
  shapes += fmt::format(
      R"(<path class="second" fill="none" stroke="currentColor" stroke-width="2" )"
      R"(d="M{:.1f} {}L{:.1f} {:.1f}H{}"/>)"
      "\n",
      across(0.1 / terabytes), kBottom, across(ceiling / terabytes), up(ceiling), kLeft + kWidth);
  for (size_t index = 0; index < device.layers.size(); ++index) {
    const sim::Activity &activity = device.layers[index].activity;
    if (activity.macs == 0)
      continue;
    const auto flops = static_cast<double>(2 * activity.macs);
    const double teraflops = flops / activity.milliseconds() / 1e9;
    shapes += fmt::format(
        R"(<circle class="first" fill="currentColor" opacity=".5" cx="{:.1f}" cy="{:.1f}" )"
        R"(r="{:.1f}"><title>{}: {:.1f} TFLOP/s</title></circle>)"
        "\n",
        across(flops / static_cast<double>(activity.dramBytes())), up(teraflops),
        2 + 25 * std::sqrt(activity.cycles / device.total.activity.cycles),
        escapeHtml(report.map.layers[index].name), teraflops);
  }
  return chart("Roofline", "FLOP for each byte of DRAM traffic, counted",
               "Executed TFLOP/s, modelled", shapes,
               fmt::format("Each circle is a layer, and a larger one takes more time. The roof is "
                           "{:.0f} GB/s and {} TFLOP/s, both reported by others.",
                           1e3 * terabytes, ceiling));
}

std::string memoryMap(const LayerReport &report, const DeviceFigures &device) {
  const auto &[tensors, layers] = report.map;
  std::vector<std::pair<size_t, size_t>> lifetimes(tensors.size(), {layers.size(), 0});
  for (size_t layer = 0; layer < layers.size(); ++layer)
    for (const auto &touched : {layers[layer].inputs, layers[layer].outputs})
      for (const int64_t tensor : touched)
        lifetimes[tensor] = {std::min(lifetimes[tensor].first, layer), layer + 1};

  const auto across = [&](size_t count) {
    return kWidth * static_cast<double>(count) / static_cast<double>(layers.size());
  };
  const auto up = [&](int64_t bytes) {
    return kHeight * static_cast<double>(bytes) /
           static_cast<double>(std::max<int64_t>(device.scratchBytes, 1));
  };
  std::string shapes;
  constexpr int kTicks = 4;
  for (int tick = 0; tick <= kTicks; ++tick) {
    const int64_t bytes = device.scratchBytes * tick / kTicks;
    const size_t layer = layers.size() * tick / kTicks;
    shapes += tickUp(kBottom - up(bytes), fmt::format("{:.4g}", static_cast<double>(bytes) / 1e6));
    shapes += tickAcross(kLeft + across(layer), fmt::format("{}", layer));
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    const device::DeviceTensor &tensor = tensors[index];
    const auto [first, end] = lifetimes[index];
    if (tensor.buffer == "scratch" && first < end)
      shapes += fmt::format(
          R"(<rect class="{}" fill="currentColor" fill-opacity=".55" stroke="white" x="{:.1f}" )"
          R"(y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}: {} bytes</title></rect>)"
          "\n",
          tensor.format == "bf16" ? "first" : "second", kLeft + across(first),
          kBottom - up(tensor.offset + tensor.bytes), across(end - first), up(tensor.bytes),
          escapeHtml(tensor.name), tensor.bytes);
  }
  return chart("Memory map", "Layer, in the order of the run", "Offset in scratch, MB", shapes,
               "Where each tensor lies in scratch, over the layers that need it: "
               R"(<span class="first">BF16</span>, <span class="second">BFP16 and tables</span>.)");
}

std::string layerTable(const LayerReport &report) {
  const std::vector<Column> columns = tabulate(report);
  const auto classOf = [](const Column &column) { return column.isNumber ? "number" : "name"; };
  std::string html = "<h2>Layers</h2>\n<table><thead><tr>";
  for (const Column &column : columns)
    html += fmt::format(R"(<th class="{}">{}</th>)", column.isNumber ? "number" : "",
                        escapeHtml(column.heading));
  html += "</tr></thead>\n";
  for (size_t row = 0; row < report.map.layers.size(); ++row) {
    html += "<tr>";
    for (const Column &column : columns)
      html += fmt::format(R"(<td class="{}">{}</td>)", classOf(column),
                          (column.isNumber ? escapeHtml : breakableName)(column.cells[row]));
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

} // namespace

std::string formatAsHtml(const LayerReport &report) {
  std::string body = "<table>\n";
  for (const auto &[what, value] : summarize(report))
    body += fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", what, escapeHtml(value));
  body += "</table>\n";
  if (report.device)
    body += "<p class=\"note\">Times come from a cycle model, not from a run on an NPU.</p>\n" +
            roofline(report, *report.device) + memoryMap(report, *report.device);
  return htmlPage("Layers of " + report.bundle, body + layerTable(report));
}

} // namespace npuvae::tool
