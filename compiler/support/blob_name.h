#pragma once

#include <fmt/format.h>

#include <atomic>
#include <string>
#include <string_view>

namespace npuvae::compiler {

/// A free name for a dense resource. MLIR settles a clash by counting up from 1, which is
/// quadratic.
inline std::string newBlobName(std::string_view stem) {
  static std::atomic<uint64_t> count = 0;
  return fmt::format("{}_{}", stem, count++);
}

} // namespace npuvae::compiler
