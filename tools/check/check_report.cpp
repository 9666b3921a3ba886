#include "tools/check/check_report.h"

#include "support/printable.h"

#include <algorithm>
#include <cmath>

namespace npuvae::tool {

std::vector<std::pair<std::string, std::string>> figuresOf(const CheckReport &report) {
  return {{"PSNR", fmt::format("{:.2f} dB (clipped to {}..{})", report.fidelity.psnrDb,
                               report.range.black, report.range.white)},
          {"SNR", fmt::format("{:.2f} dB", report.fidelity.snrDb)},
          {"Largest error", fmt::format("{:.4g}", report.fidelity.largestError)}};
}

std::vector<std::string> methodOf(const CheckReport &report) {
  std::vector<std::string> sentences = {
      "Each layer of the op list ran alone on the cpu back end; one with two inputs, on the "
      "interpreter.",
      "Own is a layer's SNR in dB on exact inputs, and accumulated on the bundle's own.",
      fmt::format("Both are against the layers in fp32, whose SNR against the model as written "
                  "is {}.",
                  formatSnr(report.rewritesDb))};
  if (report.backend != "cpu")
    sentences.push_back(
        fmt::format("Only the picture is from {}. An SNR far below the last layer's lies with the "
                    "instruction streams.",
                    report.backend));
  return sentences;
}

std::string verdictOf(const CheckReport &report) {
  const auto first = std::ranges::find_if(report.layers, &LayerError::standsOut);
  if (first == report.layers.end())
    return fmt::format("No layer stands out: none has an own SNR below {} dB.", kStandsOutBelowDb);
  const auto count = std::ranges::count_if(report.layers, &LayerError::standsOut);
  return fmt::format("Layer {}, '{}', is the {} to stand out: its own SNR is {}.",
                     first - report.layers.begin() + 1, first->layer.nodes.front(),
                     count == 1 ? "only one" : fmt::format("first of {}", count),
                     std::isfinite(first->ownDb)
                         ? fmt::format("{:.1f} dB, below {}", first->ownDb, kStandsOutBelowDb)
                         : formatSnr(first->ownDb));
}

std::string formatSnr(double decibels) {
  if (std::isfinite(decibels))
    return fmt::format("{:.1f}", decibels);
  return decibels > 0 ? "exact" : "not finite";
}

std::string formatLayersAsText(const CheckReport &report) {
  constexpr std::string_view kRow = "{:>5} {:1} {:>10} {:>11}  {:<10}  {}\n";
  std::string text;
  for (const std::string &sentence : methodOf(report))
    text += sentence + '\n';
  text += '\n' + fmt::format(kRow, "Layer", "", "Own", "Accumulated", "Kind", "ONNX node");
  for (size_t index = 0; index < report.layers.size(); ++index) {
    const LayerError &error = report.layers[index];
    std::string nodes = printable(error.layer.nodes.front());
    if (error.layer.nodes.size() > 1)
      nodes += fmt::format(" and {} more", error.layer.nodes.size() - 1);
    text += fmt::format(kRow, index + 1, error.standsOut() ? "!" : "", formatSnr(error.ownDb),
                        formatSnr(error.accumulatedDb), error.layer.kind, nodes);
  }
  return text + '\n' + printable(verdictOf(report)) + '\n';
}

} // namespace npuvae::tool
