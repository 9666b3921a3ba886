#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

namespace npuvae {

/// The enumerator with this name, where `names` lists them all in their order.
template <typename Enum>
std::optional<Enum> findEnumerator(const auto &names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == std::end(names))
    return std::nullopt;
  return static_cast<Enum>(found - std::begin(names));
}

} // namespace npuvae
