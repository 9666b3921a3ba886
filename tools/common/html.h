// Self-contained report pages, with nothing to fetch. Their one script sorts tables.
#pragma once

#include <string>
#include <string_view>

namespace npuvae::tool {

/// Makes any text safe in an element or a quoted attribute. Control characters are spelled out.
std::string escapeHtml(std::string_view text);

/// The same for a name, which may then break after a slash, a dot or a plus, and nowhere else.
std::string breakableName(std::string_view name);

/// The same for a sentence, which then never breaks inside the name of an --option.
std::string withWholeOptions(std::string_view sentence);

/// The titles of a chart's axes, which lie along the bottom and the left of its SVG.
std::string axisTitles(std::string_view across, std::string_view up, double width, double height);

/// A whole document, headed by `title`, which is plain text; `body` is markup. The style sheet
/// covers headings, tables, figures and inline SVG. A table with a `thead` sorts by any column. The
/// classes are:
///
/// - `number` aligns a cell to the right, `name` sets a model's name in monospace, `note` is faint;
/// - `marked` highlights a row or paragraph;
/// - `pictures` sets figures side by side;
/// - `first`, `second` and `alert` give an SVG shape or a legend its `currentColor`;
/// - `grid` is a chart's faint line.
std::string htmlPage(std::string_view title, std::string_view body);

} // namespace npuvae::tool
