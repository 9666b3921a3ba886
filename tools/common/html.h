// Self-contained report pages, with no script and nothing to fetch.
#pragma once

#include <string>
#include <string_view>

namespace npuvae::tool {

/// Makes any text safe in an element or a quoted attribute. Control characters are spelled out.
std::string escapeHtml(std::string_view text);

/// A whole document, headed by `title`, which is plain text; `body` is markup. The style sheet
/// covers headings, tables, figures and inline SVG, and has these classes:
///
/// - `number` aligns a cell to the right, `name` sets a model's name in monospace, `note` is faint;
/// - `marked` highlights a row or paragraph;
/// - `pictures` sets figures side by side;
/// - `first`, `second` and `alert` give an SVG shape or a legend its `currentColor`;
/// - `grid` is a chart's faint line.
std::string htmlPage(std::string_view title, std::string_view body);

} // namespace npuvae::tool
