#pragma once

#include "support/error.h"

#include <gmock/gmock.h>

namespace npuvae::test {

/// Matches an action that throws an Error whose message holds all of these parts.
template <typename... Parts>
auto throwsError(const Parts &...parts) {
  return testing::ThrowsMessage<Error>(
      testing::AllOfArray({testing::Matcher<const std::string &>(testing::HasSubstr(parts))...}));
}

} // namespace npuvae::test
