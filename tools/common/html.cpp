#include "tools/common/html.h"

#include "support/printable.h"

#include <fmt/format.h>

namespace npuvae::tool {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 75em; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin-top: 2em; }
table { border-collapse: collapse; }
th, td { padding: .2em .8em; text-align: left; vertical-align: top; border-bottom: 1px solid #dde1e6; }
thead th { position: sticky; top: 0; background: #f3f5f7; }
figure { margin: 0; }
svg { max-width: 100%; }
svg text { font-size: 12px; fill: #57606a; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.name { font-family: ui-monospace, monospace; font-size: .9em; overflow-wrap: anywhere;
        min-width: 10ch; }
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
{2}</body>
</html>
)",
                     escapeHtml(title), kStyle, body);
}

} // namespace npuvae::tool
