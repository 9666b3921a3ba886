#include "support/printable.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace npuvae {
namespace {

struct Character {
  std::string_view bytes;
  /// Nothing for a byte that is not UTF-8.
  std::optional<uint32_t> code;
};

Character firstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0)
    return {text.substr(0, 1), lead};
  const Character stray{text.substr(0, 1), std::nullopt};
  if (length == 1 || length > std::min<size_t>(4, text.size()))
    return stray;
  uint32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80)
      return stray;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<uint32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool isSurrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kLeastOfLength[length] || code > 0x10FFFF || isSurrogate)
    return stray;
  return {text.substr(0, length), code};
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
