#include "support/printable.h"

#include <fmt/format.h>

#include <locale>
#include <optional>

namespace npuvae {
namespace {

struct Character {
  std::string_view bytes;
  /// Nothing for a byte that is not UTF-8.
  std::optional<uint32_t> code;
};

Character firstCharacter(std::string_view text) {
  static const auto &utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto *first = reinterpret_cast<const char8_t *>(text.data()), *next = first;
  std::mbstate_t state{};
  char32_t code = 0, *end = nullptr;
  utf8.in(state, first, first + text.size(), next, &code, &code + 1, end);
  // Older versions of libstdc++ let surrogates pass.
  if (next == first || (code >= 0xD800 && code <= 0xDFFF))
    return {text.substr(0, 1), std::nullopt};
  return {text.substr(0, next - first), code};
}

/// DEL, C1, and the characters that break lines or reorder text.
bool isHighControl(uint32_t code) {
  return (code >= 0x7F && code <= 0x9F) || code == 0x61C || code == 0x200E || code == 0x200F ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

template <typename Spell>
std::string respell(std::string_view text, const Spell &spell) {
  std::string result;
  while (!text.empty()) {
    const Character character = firstCharacter(text);
    result += spell(character);
    text.remove_prefix(character.bytes.size());
  }
  return result;
}

std::string spellOutBytes(std::string_view text, bool (*isUnwanted)(uint32_t code)) {
  return respell(text, [&](const Character &character) {
    if (character.code && !isUnwanted(*character.code))
      return std::string(character.bytes);
    std::string escapes;
    for (const char byte : character.bytes)
      escapes += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    return escapes;
  });
}

} // namespace

std::string asUtf8(std::string_view text) {
  return spellOutBytes(text, [](uint32_t code) { return code == 0; });
}

std::string printable(std::string_view text) {
  return spellOutBytes(text, [](uint32_t code) { return code < 0x20 || isHighControl(code); });
}

std::string printableJson(std::string_view json) {
  return respell(json, [](const Character &character) {
    return character.code && isHighControl(*character.code)
               ? fmt::format("\\u{:04x}", *character.code)
               : std::string(character.bytes);
  });
}

} // namespace npuvae
