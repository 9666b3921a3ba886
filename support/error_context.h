#pragma once

#include "support/error.h"

#include <string_view>

namespace npuvae {

/// Calls `work`, and puts `place` in front of the message of an Error that it throws.
template <typename Work>
auto within(std::string_view place, const Work &work) {
  try {
    return work();
  } catch (const Error &error) {
    throw Error("{}: {}", place, error.what());
  }
}

} // namespace npuvae
