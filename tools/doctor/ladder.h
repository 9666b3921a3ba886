// Tiny programs, each of which needs a little more of the NPU than the one before.
#pragma once

#include "device/device_program.h"
#include "ops/op_list.h"
#include "support/bf16.h"

#include <optional>

namespace npuvae::tool {

struct Rung {
  std::string name;
  /// What no earlier rung has used, and so the suspects if this is the first to fail.
  std::string adds;
  device::DeviceProgram program;
  Shape inputShape;
  Shape outputShape;
  std::vector<Bf16> input;
  /// Worked out on the host, without the simulator or the kernels.
  std::vector<Bf16> reference;
  /// Absent if the program was written by hand. Its output must then be right to the bit.
  std::optional<ops::OpList> opList;
};

std::vector<Rung> makeLadder();

} // namespace npuvae::tool
