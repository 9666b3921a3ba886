#pragma once

#include "support/bf16.h"
#include "support/progress.h"

#include <span>

namespace npuvae::runtime {

/// Executes one compiled decoder, one call at a time.
class Backend {
public:
  virtual ~Backend() = default;

  /// 2 if the decoder takes this input split, and otherwise 1.
  virtual int64_t inputParts(size_t /*input*/) const { return 1; }

  /// The op list's inputs lie one after another, and so do its outputs. Each is dense with the
  /// channels last, and holds the whole batch. An input is as toBf16Parts gives it.
  virtual void decode(std::span<const Bf16> inputs, std::span<Bf16> outputs,
                      const Progress &progress) = 0;
};

} // namespace npuvae::runtime
