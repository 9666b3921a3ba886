#pragma once

#include "support/process.h"

#include <span>
#include <string>

namespace npuvae::tool {

/// `--precise=NODE` for each node, quoted so that a shell takes the names as they are.
inline std::string preciseOptions(std::span<const std::string> nodes) {
  std::string text;
  for (const std::string &node : nodes)
    text += (text.empty() ? "--precise=" : " --precise=") + inSingleQuotes(node);
  return text;
}

} // namespace npuvae::tool
