#include "meta/diff/diff_report.h"

#include "support/json.h"
#include "support/printable.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace npuvae::meta {
namespace {

const char *nameOf(Difference::Kind kind) {
  constexpr std::array kNames = {"added", "removed", "changed"};
  return kNames[static_cast<size_t>(kind)];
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

std::string formatDiffAsText(const Diff &diff) {
  std::string text;
  for (const Difference &difference : diff.differences) {
    text += fmt::format("{} {} {}", nameOf(difference.kind), difference.subject,
                        printable(difference.name));
    text += difference.type.empty() ? "\n" : fmt::format(" ({})\n", printable(difference.type));
    for (const Change &change : difference.changes)
      text += fmt::format("    {}\n", describe(difference, change, printable));
  }
  return text + summarize(diff);
}

std::string formatDiffAsJson(const Diff &diff) {
  const auto orNull = [](const std::string &text) { return text.empty() ? Json() : Json(text); };
  Json differences = Json::array();
  for (const Difference &difference : diff.differences) {
    Json changes = Json::array();
    for (const Change &change : difference.changes)
      changes.push_back({{"what", change.what},
                         {"before", orNull(change.before)},
                         {"after", orNull(change.after)}});
    differences.push_back({{"kind", nameOf(difference.kind)},
                           {"subject", difference.subject},
                           {"name", difference.name},
                           {"type", orNull(difference.type)},
                           {"changes", changes}});
  }
  return printableJson(Json{{"differences", differences}, {"notes", diff.notes}}.dump(2)) + '\n';
}

std::string formatDiffAsMarkdown(const Diff &diff) {
  std::string text = summarize(diff);
  if (!diff.differences.empty())
    text += "\n| Difference | Name | Type | Details |\n|---|---|---|---|\n";
  for (const Difference &difference : diff.differences) {
    std::vector<std::string> details;
    details.reserve(difference.changes.size());
    for (const Change &change : difference.changes)
      details.push_back(describe(difference, change, markdownText));
    text += fmt::format("| {} {} | {} | {} | {} |\n", nameOf(difference.kind), difference.subject,
                        markdownText(difference.name), markdownText(difference.type),
                        fmt::join(details, "<br>"));
  }
  return text;
}

} // namespace npuvae::meta
