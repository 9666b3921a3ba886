#include "meta/diff/diff_report.h"

#include "support/json.h"
#include "support/printable.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace npuvae::meta {
namespace {

const char *nameOf(Difference::Kind kind) {
  constexpr std::array kNames = {"added", "removed", "changed"};
  return kNames[static_cast<size_t>(kind)];
}

std::string percentage(double size) {
  return size < 0.1 ? fmt::format("{:.2g}%", 100 * size) : fmt::format("{:.0f}%", 100 * size);
}

/// What a report lists, and a line about the changes of weights if it leaves some out.
struct Ranking {
  static constexpr size_t kListedSizes = 5;

  std::vector<const Difference *> listed;
  std::string summary;

  Ranking(const Diff &diff, Listing listing) {
    std::multimap<double, const Difference *, std::greater<>> bySize;
    for (const Difference &difference : diff.differences) {
      const bool isWeightsAlone = std::ranges::all_of(difference.changes, [](const Change &change) {
        return change.size || change.what == "name";
      });
      if (difference.size && isWeightsAlone)
        bySize.emplace(*difference.size, &difference);
      else
        listed.push_back(&difference);
    }
    const size_t shown =
        listing == Listing::All ? bySize.size() : std::min(bySize.size(), kListedSizes);
    for (auto entry = bySize.begin(); entry != std::next(bySize.begin(), shown); ++entry)
      listed.push_back(entry->second);
    if (shown < bySize.size())
      summary = fmt::format(
          "Only the weights differ in {} of the {} ops that have any, by {} to {}, and {} at the "
          "median. The {} largest changes are listed, and --all lists the rest.\n",
          bySize.size(), diff.opsWithWeights, percentage(bySize.rbegin()->first),
          percentage(bySize.begin()->first),
          percentage(std::next(bySize.begin(), bySize.size() / 2)->first), shown);
  }
};

std::string describeCosts(const Diff &diff) {
  if (!diff.costs || (diff.differences.empty() && diff.costs->first == diff.costs->second))
    return "";
  const auto change = [](double before, double after, std::string_view unit) {
    return before == after ? fmt::format("{:.1f} {}, as before", after, unit)
                           : fmt::format("{:.1f} -> {:.1f} {} ({:+.1f}%)", before, after, unit,
                                         100 * (after / before - 1));
  };
  const auto &[before, after] = *diff.costs;
  const auto bytes = [&](int64_t Cost::*field) {
    return change(static_cast<double>(before.*field) / 1e6, static_cast<double>(after.*field) / 1e6,
                  "MB");
  };
  return fmt::format("On the NPU: time, modelled, {}; DRAM, counted, {}; scratch, counted, {}.\n",
                     change(before.milliseconds, after.milliseconds, "ms"), bytes(&Cost::dramBytes),
                     bytes(&Cost::scratchBytes));
}

std::string summarize(const Diff &diff) {
  const size_t count = diff.differences.size();
  const size_t inOps = std::ranges::count(diff.differences, "op", &Difference::subject);
  std::string line =
      count == 0 ? "No differences"
                 : fmt::format("{} difference{}, {} in ops", count, count == 1 ? "" : "s", inOps);
  if (!diff.notes.empty())
    line += fmt::format(" ({})", fmt::join(diff.notes, "; "));
  return line + ".\n";
}

using Escape = std::string (*)(std::string_view);

std::string describe(const Difference &difference, const Change &change, Escape escape) {
  if (change.size)
    return fmt::format("{}: changed by {}", escape(change.what), percentage(*change.size));
  if (difference.kind != Difference::Kind::Changed)
    return fmt::format("{}: {}", escape(change.what), escape(change.before + change.after));
  const auto value = [&](const std::string &text) { return text.empty() ? "none" : escape(text); };
  return fmt::format("{}: {} -> {}", escape(change.what), value(change.before),
                     value(change.after));
}

/// A backslash makes any ASCII punctuation literal, in a table's cell too.
std::string markdownText(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    if (std::string_view("\\`*_[]<>|&~$!#@:").find(c) != std::string_view::npos)
      result += '\\';
    result += c;
  }
  return result;
}

} // namespace

std::string formatDiffAsText(const Diff &diff, Listing listing) {
  const Ranking ranking(diff, listing);
  std::string text;
  for (const Difference *difference : ranking.listed) {
    text += fmt::format("{} {} {}", nameOf(difference->kind), difference->subject,
                        printable(difference->name));
    text += difference->type.empty() ? "\n" : fmt::format(" ({})\n", printable(difference->type));
    for (const Change &change : difference->changes)
      text += fmt::format("    {}\n", describe(*difference, change, printable));
  }
  return text + ranking.summary + describeCosts(diff) + summarize(diff);
}

std::string formatDiffAsJson(const Diff &diff) {
  const auto orNull = [](const std::string &text) { return text.empty() ? Json() : Json(text); };
  const auto sizeOf = [](const auto &sized) { return sized.size ? Json(*sized.size) : Json(); };
  Json differences = Json::array();
  for (const Difference &difference : diff.differences) {
    Json changes = Json::array();
    for (const Change &change : difference.changes)
      changes.push_back({{"what", change.what},
                         {"before", orNull(change.before)},
                         {"after", orNull(change.after)},
                         {"size", sizeOf(change)}});
    differences.push_back({{"kind", nameOf(difference.kind)},
                           {"subject", difference.subject},
                           {"name", difference.name},
                           {"type", orNull(difference.type)},
                           {"changes", changes},
                           {"size", sizeOf(difference)}});
  }
  const auto figuresOf = [](const Cost &cost) {
    return Json{{"modelled_ms", cost.milliseconds},
                {"dram_bytes", cost.dramBytes},
                {"scratch_bytes", cost.scratchBytes}};
  };
  const Json cost = diff.costs ? Json{{"before", figuresOf(diff.costs->first)},
                                      {"after", figuresOf(diff.costs->second)}}
                               : Json();
  return formatJson(Json{{"differences", differences}, {"notes", diff.notes}, {"cost", cost}}, 2) +
         '\n';
}

std::string formatDiffAsMarkdown(const Diff &diff, Listing listing) {
  const Ranking ranking(diff, listing);
  std::string text = summarize(diff) + ranking.summary + describeCosts(diff);
  if (!ranking.listed.empty())
    text += "\n| Difference | Name | Type | Details |\n|---|---|---|---|\n";
  for (const Difference *difference : ranking.listed) {
    std::vector<std::string> details;
    details.reserve(difference->changes.size());
    for (const Change &change : difference->changes)
      details.push_back(describe(*difference, change, markdownText));
    text += fmt::format("| {} {} | {} | {} | {} |\n", nameOf(difference->kind), difference->subject,
                        markdownText(difference->name), markdownText(difference->type),
                        fmt::join(details, "<br>"));
  }
  return text;
}

} // namespace npuvae::meta
