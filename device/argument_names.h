// The host buffers by the names that bundles and messages give them.
#pragma once

#include "device/overlay.h"
#include "support/named_enum.h"

namespace npuvae::overlay {

constexpr std::string_view nameOf(Argument buffer) {
  return kArgumentNames[static_cast<int>(buffer)];
}

inline std::optional<Argument> findArgument(std::string_view name) {
  return findEnumerator<Argument>(kArgumentNames, name);
}

} // namespace npuvae::overlay
