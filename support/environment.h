#pragma once

#include <cstdint>

namespace npuvae {

/// The size that an environment variable gives in megabytes, or the default where it is unset or
/// empty. Throws on any other text.
int64_t bytesFromMegabytesIn(const char *variable, uint32_t defaultMegabytes);

} // namespace npuvae
