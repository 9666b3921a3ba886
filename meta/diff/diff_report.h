#pragma once

#include "meta/diff/diff.h"

#include <string>

namespace npuvae::meta {

/// Each ends with a new line. Names from the files stay text in all three.
std::string formatDiffAsText(const Diff &diff);
std::string formatDiffAsJson(const Diff &diff);
std::string formatDiffAsMarkdown(const Diff &diff);

} // namespace npuvae::meta
