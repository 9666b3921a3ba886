// Names from a model or a file system, made safe to show.
#pragma once

#include <string>
#include <string_view>

namespace npuvae {

/// Spells out, as in `\xe9`, each zero byte and each byte that is not UTF-8. What is left can pass
/// through JSON and C strings.
std::string asUtf8(std::string_view text);

/// Also spells out control characters, so that a name from a model cannot drive a terminal.
std::string printable(std::string_view text);

/// The same JSON, with `\u` escapes for the control characters that JSON allows in a string.
std::string printableJson(std::string_view json);

} // namespace npuvae
