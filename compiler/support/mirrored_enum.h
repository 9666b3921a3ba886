#pragma once

/// A dialect's enum is converted to the plain one that it mirrors by a cast. This asserts that the
/// enumerator has one value in both.
#define NPUVAE_ASSERT_MIRRORED(Dialect, Plain, Enumerator)                                         \
  static_assert(static_cast<int>(Dialect::Enumerator) == static_cast<int>(Plain::Enumerator))
