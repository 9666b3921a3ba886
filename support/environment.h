#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace npuvae {

/// Nothing if the variable is unset or empty, or the program has more rights than its user.
std::optional<std::string> environmentValue(const char *variable);

/// The size that an environment variable gives in megabytes, or the default where it is unset or
/// empty. Throws on any other text.
int64_t bytesFromMegabytesIn(const char *variable, uint32_t defaultMegabytes);

} // namespace npuvae
