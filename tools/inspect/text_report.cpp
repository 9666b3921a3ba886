#include "support/printable.h"
#include "tools/inspect/layer_report.h"

namespace npuvae::tool {

std::string formatAsText(const LayerReport &report) {
  std::vector<std::string> lines(report.map.layers.size() + 1);
  for (Column &column : tabulate(report)) {
    column.cells.emplace(column.cells.begin(), column.heading);
    std::ranges::transform(column.cells, column.cells.begin(), printable);
    const size_t width = std::ranges::max(column.cells, {}, &std::string::size).size();
    for (size_t row = 0; row < lines.size(); ++row)
      lines[row] += column.isNumber ? fmt::format("{:>{}}  ", column.cells[row], width)
                                    : fmt::format("{:<{}}  ", column.cells[row], width);
  }
  std::string text;
  for (const std::string &line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  text += '\n';
  for (const auto &[what, value] : summarize(report))
    text += fmt::format("{:<24}{}\n", what, printable(value));
  return text;
}

} // namespace npuvae::tool
