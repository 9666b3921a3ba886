#pragma once

#include <cstdint>

namespace npuvae::compiler {

struct PictureSize {
  int64_t width;
  int64_t height;
};

} // namespace npuvae::compiler
