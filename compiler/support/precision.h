#pragma once

#include <cstdint>

namespace npuvae::compiler {

/// docs/precision.md says what each does.
enum class Precision : uint8_t { Plain, Standard, Full };

} // namespace npuvae::compiler
