#pragma once

#include "support/bf16.h"
#include "support/progress.h"

#include <span>

namespace npuvae::runtime {

/// Executes one compiled decoder, one call at a time.
class Backend {
public:
  virtual ~Backend() = default;

  /// Both tensors are dense with the channels last, and hold the whole batch.
  virtual void decode(std::span<const Bf16> input, std::span<Bf16> output,
                      const Progress &progress) = 0;
};

} // namespace npuvae::runtime
