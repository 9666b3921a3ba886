#pragma once

namespace npuvae::core {

/// The pointers that a pipelined loop steps through memory. Those that it does not use are null.
struct LoopPointers {
  /// It may start at or before `from` and `other`, if it takes no longer steps than they do. Then
  /// every value is read before it is overwritten.
  char *to;
  char *from;
  char *other;
  /// Constants that each round loads again, since there are no registers to keep them in.
  char *constants;
};

} // namespace npuvae::core
