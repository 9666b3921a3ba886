#include "tools/check/check_report.h"

#include "support/printable.h"
#include "tools/common/precise_options.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace npuvae::tool {
namespace {

constexpr size_t kRankedLayers = 10;
/// Advice names a few layers at most, and none that would gain under a quarter of a dB.
constexpr size_t kMostAdvised = 3;
constexpr double kLeastAdvisedShare = 0.05;

std::vector<size_t> largestFirst(const std::vector<double> &shares) {
  std::vector<size_t> order(shares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return std::pair(-shares[index], index); });
  return order;
}

std::string adviceFor(const std::vector<LayerError> &layers) {
  std::vector<double> shares = sharesOf(layers);
  for (size_t index = 0; index < layers.size(); ++index)
    if (const double left = layers[index].roundingEffect / layers[index].effect; left > 0)
      shares[index] *= 1 - std::min(left, 1.0);
  std::vector<std::string> nodes;
  double advised = 0, raisable = 0;
  for (const size_t index : largestFirst(shares)) {
    if (!layers[index].canBeRaised)
      continue;
    raisable += shares[index];
    if (nodes.size() < kMostAdvised && shares[index] >= kLeastAdvisedShare) {
      nodes.push_back(layers[index].layer.nodes.front());
      advised += shares[index];
    }
  }
  if (!nodes.empty())
    return fmt::format("To mend about {:.0f}% of the picture's error, compile again and add: {}",
                       100 * advised, preciseOptions(nodes));
  if (raisable >= kLeastAdvisedShare)
    return fmt::format("No single layer is worth raising. To mend about {:.0f}% of the picture's "
                       "error, compile again with: --precision full",
                       100 * raisable);
  return "No option would mend much of what is left.";
}

std::string findingOf(const CheckReport &report) {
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

} // namespace

std::vector<std::pair<std::string, std::string>> figuresOf(const CheckReport &report) {
  return {{"PSNR", fmt::format("{:.2f} dB (clipped to {}..{})", report.fidelity.psnrDb,
                               report.range.black, report.range.white)},
          {"SNR", fmt::format("{:.2f} dB", report.fidelity.snrDb)},
          {"Largest error", fmt::format("{:.4g}", report.fidelity.largestError)}};
}

std::vector<std::string> methodOf(const CheckReport &report) {
  std::vector<std::string> sentences = {
      "Each layer of the op list ran alone on the cpu back end; one with two inputs or a split "
      "result, on the "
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

std::vector<double> sharesOf(const std::vector<LayerError> &layers) {
  std::vector<double> shares(layers.size());
  const auto broken = std::ranges::find_if(
      layers, [](const LayerError &error) { return !std::isfinite(error.effect); });
  if (broken != layers.end()) {
    shares[broken - layers.begin()] = 1;
    return shares;
  }
  std::ranges::transform(layers, shares.begin(), &LayerError::effect);
  const double total = std::reduce(shares.begin(), shares.end());
  for (double &share : shares)
    share = total > 0 ? share / total : 0;
  return shares;
}

std::string verdictOf(const CheckReport &report) {
  return findingOf(report) + ' ' + adviceFor(report.layers);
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
  text +=
      "\nThe layers that cost the picture most, by their estimated share of its squared error:\n";
  const std::vector<double> shares = sharesOf(report.layers);
  std::vector<size_t> ranked = largestFirst(shares);
  ranked.resize(std::min(ranked.size(), kRankedLayers));
  for (const size_t index : ranked)
    text += fmt::format("{:>6.1f}%  layer {:<4} {:<10}  {}\n", 100 * shares[index], index + 1,
                        report.layers[index].layer.kind,
                        printable(report.layers[index].layer.nodes.front()));
  return text + '\n' + printable(verdictOf(report)) + '\n';
}

} // namespace npuvae::tool
