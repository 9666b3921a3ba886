// How long a core takes over a script's steps. A kernel's time follows from the operations that its
// source executes. The cycle model and the compiler's cost model both count this way.
#pragma once

#include "device/timing.h"
#include "npu_kernels/core_program.h"

#include <unordered_map>
#include <vector>

namespace npuvae::core {

/// The interpreter's time for a step. That is all of it, except for a kernel that works on vectors.
double cyclesToInterpret(Opcode opcode);

struct KernelCost {
  double cycles = 0;
  /// 8x8x8 products of the matrix unit.
  int64_t products = 0;
};

/// Runs each distinct call on a core of its own, counts what it does, and remembers the cost.
class KernelCycles {
public:
  explicit KernelCycles(const timing::Assumptions &assumptions);

  const KernelCost &of(const Step &call);

private:
  struct SameCall {
    size_t operator()(const Step &call) const;
    bool operator()(const Step &a, const Step &b) const;
  };

  struct alignas(kBufferAlignment) Line {
    std::byte bytes[kBufferAlignment];
  };

  KernelCost measure(const Step &call);

  timing::Assumptions assumptions_;
  std::vector<Line> memory_;
  std::unordered_map<Step, KernelCost, SameCall, SameCall> known_;
};

} // namespace npuvae::core
