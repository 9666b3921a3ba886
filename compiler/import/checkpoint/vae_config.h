#pragma once

#include "support/error_context.h"
#include "support/json.h"

#include <optional>

namespace npuvae::importer {

/// A diffusers config.json, the config in a single file, or the lack of one.
class VaeConfig {
public:
  VaeConfig() = default;
  explicit VaeConfig(const std::filesystem::path &path);
  /// Lightricks' files have theirs in the header.
  static VaeConfig inHeaderOf(const std::filesystem::path &safetensors);

  bool exists() const { return !path_.empty(); }

  /// The key's value as `read` gives it, which is one of json.h's functions. Null counts as absent.
  template <typename Value>
  std::optional<Value> find(const std::string &key,
                            Value (*read)(const Json &, const std::string &)) const {
    if (!json_.contains(key) || json_[key].is_null())
      return std::nullopt;
    return within(path_, [&] { return read(json_, key); });
  }

  /// Throws if the key, or any element of its list, is there and holds none of these.
  void requireOneOf(const std::string &key, const std::vector<Json> &known) const;

private:
  std::string path_;
  Json json_ = Json::object();
};

} // namespace npuvae::importer
