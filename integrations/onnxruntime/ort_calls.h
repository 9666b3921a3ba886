// What every call between ONNX Runtime and the provider needs.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <string>

namespace npuvae::ort {

inline constexpr const char *kProviderName = "NpuvaeExecutionProvider";

/// Why a model is left to ONNX Runtime. Any other exception ends the session.
class Declined : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// No exception may cross into ONNX Runtime.
template <typename Work>
OrtStatus *statusOf(const Work &work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const std::exception &failure) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, failure.what());
  }
}

inline void tell(const Ort::Logger &logger, OrtLoggingLevel level, const std::string &message) {
  ORT_CXX_LOG(logger, level, message.c_str());
}

} // namespace npuvae::ort
