// Tiny programs, each of which needs a little more of the NPU than the one before.
#pragma once

#include "device/core_abi.h"
#include "device/device_program.h"
#include "ops/op_list.h"
#include "support/bf16.h"

#include <optional>

namespace npuvae::tool {

/// What a rung's output holds, and so how closely it must agree.
enum class Values : uint8_t {
  /// Right to the bit.
  Bytes,
  /// Sums that no adder has to round. Only the sign of a zero may differ.
  ExactNumbers,
  /// Within the NPU's own rounding.
  Bf16,
  Fp32,
};

struct Rung {
  std::string name;
  /// What no earlier rung has used, and so the suspects if this is the first to fail.
  std::string adds;
  device::DeviceProgram program;
  Shape inputShape;
  Shape outputShape;
  std::vector<Bf16> input;
  Values values = Values::Bytes;
  /// Worked out on the host, without the simulator or the kernels. Empty for a kernel alone.
  std::vector<Bf16> reference;
  /// Absent if the program was written by hand.
  std::optional<ops::OpList> opList;
  bool usesCores = true;

  bool isKernelAlone() const { return reference.empty(); }
};

/// It ends with each kernel of each set alone. Together the rungs have every sim::Features of the
/// supported decoders, which a test holds them to. Given fewer sets, it has the rungs that those
/// can run. There must be one.
std::vector<Rung> makeLadder(core::KernelSets sets = core::kInEverySet);

} // namespace npuvae::tool
