#pragma once

#include "runtime/decoder.h"
#include "tools/doctor/ladder.h"

namespace npuvae::tool {

/// How a result compares with what was expected of it.
struct Agreement {
  struct Difference {
    int64_t pixel;
    int64_t channel;
    Bf16 expected;
    Bf16 actual;
  };

  int64_t differingValues = 0;
  std::optional<Difference> first;
  /// Only where the values are numbers and some differ.
  std::optional<double> snrDb;
  /// With an SNR: as a share of the expected values' RMS.
  double largestError = 0;

  bool isAcceptable() const;
};

struct RungResult {
  enum class Verdict : uint8_t { Identical, Close, Differs, Failed, Skipped };

  Verdict verdict;
  /// Why it failed or was skipped.
  std::string reason;
  /// These two are meaningful unless it failed or was skipped.
  Agreement withSimulator;
  std::optional<Agreement> withReference;
  /// It failed as the back end opened, so nothing has run.
  bool couldNotStart = false;
};

/// A back end's failure is a result, not an error.
RungResult climb(const Rung &rung, runtime::BackendKind backend);

} // namespace npuvae::tool
