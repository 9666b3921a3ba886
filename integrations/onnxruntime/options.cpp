#include "integrations/onnxruntime/options.h"

#include <charconv>

namespace npuvae::ort {
namespace {

/// ONNX Runtime files a provider's options among the session's, under its name in lower case.
constexpr std::string_view kOptionPrefix = "ep.npuvaeexecutionprovider.";

int parseThreads(const std::string &text) {
  int threads = 0;
  const char *end = text.data() + text.size();
  const std::from_chars_result parsed = std::from_chars(text.data(), end, threads);
  if (parsed.ec != std::errc() || parsed.ptr != end || threads < 0 || threads > 1024)
    throw std::invalid_argument("threads is '" + text + "', not a number from 0 to 1024");
  return threads;
}

/// The compiler's refusal of a precision would look like one of the model.
std::string checkedPrecision(const std::string &text) {
  if (text != "plain" && text != "standard" && text != "full")
    throw std::invalid_argument("precision is '" + text + "', not plain, standard or full");
  return text;
}

} // namespace

VaeOpenOptions readOptions(const OrtSessionOptions *session) {
  OrtKeyValuePairs *entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  VaeOpenOptions options;
  for (const auto &[key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (!key.starts_with(kOptionPrefix))
      continue;
    const std::string name = key.substr(kOptionPrefix.size());
    if (name == "backend")
      options.backend = parseBackend(value);
    else if (name == "threads")
      options.threads = parseThreads(value);
    else if (name == "precision")
      options.precision = checkedPrecision(value);
    else
      throw std::invalid_argument("npuvae has no option '" + name +
                                  "'; it has backend, threads and precision");
  }
  return options;
}

} // namespace npuvae::ort
