#include "meta/diff/interface_diff.h"

#include "support/files.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace npuvae::meta {
namespace {

using Properties = std::vector<std::pair<std::string, std::string>>;

std::string describeCodebook(const Codebook &codebook) {
  std::vector<float> values = codebook.weights;
  for (const std::vector<float> *more : {&codebook.biases, &codebook.vectors})
    values.insert(values.end(), more->begin(), more->end());
  return fmt::format("{} codes, with the checksum {}", codebook.codes(),
                     checksum(std::as_bytes(std::span(values))));
}

Properties propertiesOf(const ModelInterface &interface, bool isInput, size_t index) {
  const Port &port = (isInput ? interface.inputs : interface.outputs)[index];
  std::string layout(nameOf(port.layout)), source;
  if (port.layout == Layout::Other)
    for (const auto [extent, stride] : port.view.digits())
      layout += fmt::format(", {} at stride {}", extent, stride);
  for (const State &state : interface.state)
    if (isInput && state.input == index)
      source = interface.outputs[state.output].name;
  return {{"name", port.name},
          {"shape", fmt::format("{}", fmt::join(port.shape, "x"))},
          {"layout", layout},
          {"element type",
           fmt::format("{}{}", nameOf(port.elementType), port.rounds ? ", rounded" : "")},
          {"state from", source},
          {"noise seed", port.noiseSeed ? std::to_string(*port.noiseSeed) : ""},
          {"codebook", port.codebook ? describeCodebook(*port.codebook) : ""}};
}

/// The op lists have shown the ports that only one side has.
void comparePorts(Diff &diff, const ModelInterface &before, const ModelInterface &after,
                  bool isInput) {
  const auto side = isInput ? &ModelInterface::inputs : &ModelInterface::outputs;
  for (size_t index = 0; index < std::min((before.*side).size(), (after.*side).size()); ++index) {
    const Properties old = propertiesOf(before, isInput, index),
                     now = propertiesOf(after, isInput, index);
    Difference difference{Difference::Kind::Changed, isInput ? "input" : "output",
                          (after.*side)[index].name};
    for (size_t property = 0; property < old.size(); ++property)
      if (old[property] != now[property])
        difference.changes.push_back(
            {old[property].first, old[property].second, now[property].second});
    if (!difference.changes.empty())
      diff.differences.push_back(std::move(difference));
  }
}

} // namespace

void addInterfaceDifferences(Diff &diff, const ModelInterface &before,
                             const ModelInterface &after) {
  if (before.isSimple() && after.isSimple())
    return;
  comparePorts(diff, before, after, /*isInput=*/true);
  comparePorts(diff, before, after, /*isInput=*/false);
}

} // namespace npuvae::meta
