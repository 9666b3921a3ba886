// Checked access to parsed JSON, with messages for the user.
#pragma once

#include "support/error.h"
#include "support/printable.h"

#include <nlohmann/json.hpp>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace npuvae {

using Json = nlohmann::json;

Json readJsonFile(const std::filesystem::path &path);
/// `name` stands for the text in an error.
Json parseJson(std::string_view text, const std::string &name);

/// Text that is safe to show, on one line unless it has an indent. Names from a model need not be
/// UTF-8, and such bytes become U+FFFD. It takes an ordered_json too.
template <typename AnyJson>
std::string formatJson(const AnyJson &json, int indent = -1) {
  return printableJson(json.dump(indent, ' ', false, AnyJson::error_handler_t::replace));
}

/// The text as a JSON string literal.
std::string quote(const std::string &text);

/// Each of these throws an Error that names the key if it is missing or holds something else.
const Json &objectAt(const Json &object, const std::string &key);
const Json &arrayAt(const Json &object, const std::string &key);
std::string stringAt(const Json &object, const std::string &key);
std::vector<std::string> stringsAt(const Json &object, const std::string &key);
double numberAt(const Json &object, const std::string &key);
std::vector<double> numbersAt(const Json &object, const std::string &key);
/// These two take only numbers that are finite in fp32.
float floatAt(const Json &object, const std::string &key);
std::vector<float> floatsAt(const Json &object, const std::string &key);
bool flagAt(const Json &object, const std::string &key);
std::vector<bool> flagsAt(const Json &object, const std::string &key);
/// A count is an integer that is not negative.
int64_t countAt(const Json &object, const std::string &key);
std::vector<int64_t> countsAt(const Json &object, const std::string &key);

} // namespace npuvae
