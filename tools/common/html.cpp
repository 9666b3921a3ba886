#include "tools/common/html.h"

#include "support/printable.h"

#include <fmt/format.h>

namespace npuvae::tool {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 90em; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; overflow-wrap: break-word; }
h2 { font-size: 1.15em; margin-top: 2em; }
table { border-collapse: collapse; }
th, td { padding: .2em .8em; text-align: left; vertical-align: top; border-bottom: 1px solid #dde1e6; }
thead th { position: sticky; top: 0; background: #f3f5f7; }
th button { all: unset; cursor: pointer; }
th button:focus-visible { outline: auto; }
th button::after { content: "\a0\2195"; color: #8c959f; }
th[aria-sort=ascending] button::after { content: "\a0\2191"; color: inherit; }
th[aria-sort=descending] button::after { content: "\a0\2193"; color: inherit; }
figure { margin: 0; }
svg { max-width: 100%; }
svg text { font-size: 12px; fill: #57606a; }
svg .title { font-size: 13px; font-weight: 600; text-anchor: middle; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.name { font-family: ui-monospace, monospace; font-size: .9em; }
.option { white-space: nowrap; }
.note, figcaption { color: #57606a; }
.marked { background: #ffe9e5; }
.pictures { display: flex; gap: 1em; margin-bottom: 1em; }
.pictures figure { flex: 1; }
.pictures img { width: 100%; image-rendering: pixelated; }
.first { color: #0b62b8; }
.second { color: #b86e00; }
.alert { color: #c4201b; }
.grid { stroke: #dde1e6; }
)";

/// Clicks on a heading go round: largest first, smallest first, and the order of the page. What is
/// no number in a column of numbers counts as the largest.
constexpr std::string_view kSorting = R"(
for (const heading of document.querySelectorAll("thead th")) {
  const body = heading.closest("table").tBodies[0], rows = [...body.rows];
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  const text = row => row.cells[heading.cellIndex].textContent;
  const number = row => isNaN(parseFloat(text(row))) ? Number.MAX_VALUE : parseFloat(text(row));
  const compare = heading.classList.contains("number")
      ? (a, b) => number(a) - number(b)
      : (a, b) => text(a).localeCompare(text(b), "en", {numeric: true});
  button.onclick = () => {
    const order = {null: "descending", descending: "ascending"}[heading.getAttribute("aria-sort")];
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    if (order) heading.setAttribute("aria-sort", order);
    const sign = {descending: -1, ascending: 1}[order] ?? 0;
    body.append(...[...rows].sort((a, b) => sign * compare(a, b)));
  };
}
)";

} // namespace

std::string escapeHtml(std::string_view text) {
  std::string escaped;
  for (const char character : printable(text)) {
    if (std::string_view("&<>\"'").find(character) == std::string_view::npos)
      escaped += character;
    else
      escaped += fmt::format("&#{};", int{character});
  }
  return escaped;
}

std::string breakableName(std::string_view name) {
  std::string markup;
  // No escape holds one of these, so none is cut.
  for (const char character : escapeHtml(name)) {
    markup += character;
    if (std::string_view("/.+").find(character) != std::string_view::npos)
      markup += "<wbr>";
  }
  return markup;
}

std::string withWholeOptions(std::string_view sentence) {
  std::string markup;
  while (sentence.find(" --") != std::string_view::npos) {
    const size_t start = sentence.find(" --") + 1;
    const std::string_view option =
        sentence.substr(start, sentence.find_first_of(" =", start) - start);
    markup += fmt::format(R"({}<span class="option">{}</span>)",
                          escapeHtml(sentence.substr(0, start)), escapeHtml(option));
    sentence.remove_prefix(start + option.size());
  }
  return markup + escapeHtml(sentence);
}

std::string axisTitles(std::string_view across, std::string_view up, double width, double height) {
  return fmt::format(R"svg(<text class="title" x="{}" y="{}">{}</text>
<text class="title" transform="translate(14 {}) rotate(-90)">{}</text>
)svg",
                     width / 2, height - 4, escapeHtml(across), height / 2, escapeHtml(up));
}

std::string htmlPage(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
{2}<script type="module">{3}</script>
</body>
</html>
)",
                     escapeHtml(title), kStyle, body, kSorting);
}

} // namespace npuvae::tool
