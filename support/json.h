// Checked access to parsed JSON, with messages for the user.
#pragma once

#include "support/error.h"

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
