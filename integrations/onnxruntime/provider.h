#pragma once

#include "integrations/onnxruntime/taken_model.h"

namespace npuvae::ort {

/// The provider within one session. It takes the whole graph as one node, or nothing.
class Provider : public OrtEp {
public:
  Provider(VaeOpenOptions options, const OrtLogger *logger);

private:
  void claim(const Ort::ConstGraph &graph, OrtEpGraphSupportInfo *claims);
  OrtNodeComputeInfo *handOver();

  VaeOpenOptions options_;
  Ort::Logger logger_;
  /// One of these two lies here from claim() until handOver().
  std::unique_ptr<TakenModel> claimed_;
  std::exception_ptr failure_;
  /// ONNX Runtime may ask about one graph several times.
  std::string reportedReason_;
};

} // namespace npuvae::ort
