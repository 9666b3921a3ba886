#pragma once

#include "meta/tuning/conv_cases.h"
#include "meta/tuning/tuning_db.h"

namespace npuvae::tool {

struct CaseOptions {
  std::vector<std::string> backends = {"cpu", "sim"};
  /// Only compiles the case for the array.
  bool planOnly = false;
  double minSnr = 30;
  int threads = 0;
};

/// Against the case evaluated in fp32.
struct Accuracy {
  double snrDb;
  double largestError;
};

struct CaseResult {
  /// Why the case could not be compiled or run. The rest holds what was found before that.
  std::string error;
  std::optional<std::string> whyNoNpuPlan;
  bool hasNpuPlan = false;
  std::optional<double> modelledNpuMs;
  std::optional<Accuracy> cpu;
  std::optional<double> measuredCpuMs;
  std::optional<Accuracy> sim;
  bool passed = false;
};

CaseResult runCase(const meta::ConvCase &conv, const CaseOptions &options,
                   const meta::TuningDb &tuning);

} // namespace npuvae::tool
