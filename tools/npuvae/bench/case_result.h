#pragma once

#include "meta/conv_cases.h"
#include "meta/tuning_db.h"
#include "tools/npuvae/commands.h"

namespace npuvae::tool {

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

CaseResult runCase(const meta::ConvCase &conv, const BenchArguments &arguments,
                   const meta::TuningDb &tuning);

} // namespace npuvae::tool
