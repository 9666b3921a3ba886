#pragma once

#include "integrations/onnxruntime/ort_calls.h"
#include "integrations/onnxruntime/temporary_model.h"

#include <npuvae/npuvae.hpp>

#include <mutex>
#include <optional>

namespace npuvae::ort {

/// A session's whole graph, as a Vae that compiles each size when it is first met.
class TakenModel {
public:
  /// Compiles one size, since only the compiler can tell whether it takes the graph. Throws
  /// Declined if it does not.
  TakenModel(const Ort::ConstGraph &graph, VaeOpenOptions options, const Ort::Logger &logger);

  /// Calls from several threads take turns.
  void run(const Ort::KernelContext &context);

private:
  void tryOut(const std::vector<int64_t> &shape);
  void reportLatestCall();

  Ort::Logger logger_;
  ONNXTensorElementDataType outputType_;
  std::optional<TemporaryModel> file_;
  std::unique_ptr<Vae> vae_;
  std::string reportedFallback_;
  std::mutex turn_;
};

} // namespace npuvae::ort
