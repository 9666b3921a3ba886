#include "support/json.h"

#include "support/files.h"
#include "support/foreign_files.h"

#include <algorithm>
#include <limits>

namespace npuvae {
namespace {

/// dd_meta nests 7 deep. The limit keeps recursion over a value within the stack.
constexpr int kMaxDepth = 64;

/// The parser's own callback could tell, but makes parsing quadratic.
bool nestsTooDeeply(std::string_view text) {
  // The parser goes no deeper in anything else, such as a binary file, and says what is wrong.
  constexpr std::string_view kSpaceOrByteOrderMark = " \t\r\n\xEF\xBB\xBF";
  if (text.find_first_not_of(kSpaceOrByteOrderMark) != text.find_first_of("[{"))
    return false;
  int64_t depth = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size() && depth <= kMaxDepth; ++at) {
    const char c = text[at];
    if (c == '"')
      inString = !inString;
    else if (inString)
      at += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > kMaxDepth;
}

bool isString(const Json &value) {
  return value.is_string();
}

bool isNumber(const Json &value) {
  return value.is_number();
}

bool isFloat(const Json &value) {
  return value.is_number() && std::abs(value.get<double>()) <= std::numeric_limits<float>::max();
}

bool isCount(const Json &value) {
  return value.is_number_unsigned() && value.get<uint64_t>() <= std::numeric_limits<int64_t>::max();
}

auto isArrayOf(bool (*isElement)(const Json &)) {
  return [=](const Json &value) {
    return value.is_array() && std::all_of(value.begin(), value.end(), isElement);
  };
}

template <typename Predicate>
const Json &member(const Json &object, const std::string &key, const char *expected,
                   const Predicate &isExpected) {
  const auto found = object.find(key);
  if (found == object.end())
    throw Error("\"{}\" is missing", key);
  if (!isExpected(*found))
    throw Error("\"{}\" must be {}, not {:.60}", key, expected, found->dump());
  return *found;
}

} // namespace

Json readJsonFile(const std::filesystem::path &path) {
  const Bytes bytes = readFile(path);
  refuseLfsPointer(path, asText(bytes));
  return parseJson(asText(bytes), path.string());
}

Json parseJson(std::string_view text, const std::string &name) {
  if (nestsTooDeeply(text))
    throw Error("{} nests deeper than {} levels", name, kMaxDepth);
  try {
    return Json::parse(text);
  } catch (const Json::exception &error) {
    throw Error("{} is not valid UTF-8 JSON, so it may be damaged or cut short: {:.300}", name,
                error.what());
  }
}

std::string quote(const std::string &text) {
  return formatJson(Json(text));
}

const Json &objectAt(const Json &object, const std::string &key) {
  return member(object, key, "an object", [](const Json &value) { return value.is_object(); });
}

const Json &arrayAt(const Json &object, const std::string &key) {
  return member(object, key, "a list", [](const Json &value) { return value.is_array(); });
}

std::string stringAt(const Json &object, const std::string &key) {
  return member(object, key, "a string", isString);
}

std::vector<std::string> stringsAt(const Json &object, const std::string &key) {
  return member(object, key, "a list of strings", isArrayOf(isString));
}

double numberAt(const Json &object, const std::string &key) {
  return member(object, key, "a number", isNumber);
}

std::vector<double> numbersAt(const Json &object, const std::string &key) {
  return member(object, key, "a list of numbers", isArrayOf(isNumber));
}

float floatAt(const Json &object, const std::string &key) {
  return member(object, key, "a finite number", isFloat);
}

std::vector<float> floatsAt(const Json &object, const std::string &key) {
  return member(object, key, "a list of finite numbers", isArrayOf(isFloat));
}

bool flagAt(const Json &object, const std::string &key) {
  return member(object, key, "true or false", [](const Json &value) { return value.is_boolean(); });
}

std::vector<bool> flagsAt(const Json &object, const std::string &key) {
  return member(object, key, "a list of true and false",
                isArrayOf([](const Json &value) { return value.is_boolean(); }));
}

int64_t countAt(const Json &object, const std::string &key) {
  return member(object, key, "a whole number from 0 up", isCount);
}

std::vector<int64_t> countsAt(const Json &object, const std::string &key) {
  return member(object, key, "a list of whole numbers from 0 up", isArrayOf(isCount));
}

} // namespace npuvae
