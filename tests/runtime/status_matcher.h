#pragma once

#include <npuvae/npuvae.hpp>

#include <gmock/gmock.h>

namespace npuvae::test {

/// Matches a callable that throws the public API's exception.
inline auto failsWith(Status status, const std::string &part) {
  using namespace testing;
  return Throws<Exception>(
      AllOf(Property(&Exception::status, status), Property(&Exception::what, HasSubstr(part))));
}

} // namespace npuvae::test
