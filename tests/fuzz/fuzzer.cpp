#include "tests/fuzz/targets.h"

#include <cstdint>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *target = std::getenv("NPUVAE_FUZZ_TARGET");
  npuvae::fuzz::feed(target ? target : "", {reinterpret_cast<const char *>(data), size});
  return 0;
}
