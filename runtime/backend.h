#pragma once

#include "support/bf16.h"
#include "support/progress.h"

#include <span>

namespace npuvae::runtime {

/// Executes one compiled decoder, one call at a time.
class Backend {
public:
  virtual ~Backend() = default;

  /// 2 if the decoder takes its input split, and otherwise 1.
  virtual int64_t inputParts() const { return 1; }

  /// Both tensors are dense with the channels last, and hold the whole batch. The input is as
  /// toBf16Parts gives it.
  virtual void decode(std::span<const Bf16> input, std::span<Bf16> output,
                      const Progress &progress) = 0;
};

} // namespace npuvae::runtime
