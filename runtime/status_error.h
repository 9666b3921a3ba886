#pragma once

#include "runtime/include/npuvae/npuvae.h"
#include "support/error.h"

#include <filesystem>

namespace npuvae::runtime {

/// An Error that knows which status the C API returns for it.
class StatusError : public Error {
public:
  template <typename... Args>
  StatusError(npuvae_status status, fmt::format_string<Args...> format, Args &&...args)
      : Error(format, std::forward<Args>(args)...), status_(status) {}

  npuvae_status status() const { return status_; }

private:
  npuvae_status status_;
};

/// Calls `work`, and gives `status` to an error of its that has none yet.
template <typename Work>
auto failingAs(npuvae_status status, const Work &work) {
  try {
    return work();
  } catch (const StatusError &) {
    throw;
  } catch (const Error &error) {
    throw StatusError(status, "{}", error.what());
  } catch (const std::filesystem::filesystem_error &error) {
    throw StatusError(status, "{}: {}", error.path1().string(), error.code().message());
  }
}

} // namespace npuvae::runtime
