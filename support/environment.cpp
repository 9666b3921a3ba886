#include "support/environment.h"

#include "support/error.h"

#include <charconv>
#include <cstdlib>

namespace npuvae {

int64_t bytesFromMegabytesIn(const char *variable, uint32_t defaultMegabytes) {
  const char *value = secure_getenv(variable);
  const std::string_view text = value ? value : "";
  uint32_t megabytes = defaultMegabytes;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (!text.empty() && (failure != std::errc() || end != text.data() + text.size()))
    throw Error("{} is \"{}\"; it must be a whole number of megabytes", variable, text);
  return int64_t{megabytes} * 1'000'000;
}

} // namespace npuvae
