#include "support/environment.h"

#include "support/error.h"
#include "support/parse_number.h"

#include <cstdlib>

namespace npuvae {

std::optional<std::string> environmentValue(const char *variable) {
  const char *value = secure_getenv(variable);
  return value && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

int64_t bytesFromMegabytesIn(const char *variable, uint32_t defaultMegabytes) {
  const std::string text = environmentValue(variable).value_or(std::to_string(defaultMegabytes));
  const std::optional<uint32_t> megabytes = parseNumber<uint32_t>(text);
  if (!megabytes)
    throw Error("{} is \"{}\"; it must be a whole number of megabytes", variable, text);
  return int64_t{*megabytes} * 1'000'000;
}

} // namespace npuvae
