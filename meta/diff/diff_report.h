#pragma once

#include "meta/diff/diff.h"

#include <string>

namespace npuvae::meta {

/// Of the ops in which only weights have changed, a report lists those that changed most, or all.
enum class Listing : uint8_t { Largest, All };

/// Each ends with a new line. Names from the files stay text in all three. The text and the table
/// list other differences first, and then changes of weights by their size.
std::string formatDiffAsText(const Diff &diff, Listing listing);
std::string formatDiffAsMarkdown(const Diff &diff, Listing listing);
/// Lists every difference, in run order.
std::string formatDiffAsJson(const Diff &diff);

} // namespace npuvae::meta
