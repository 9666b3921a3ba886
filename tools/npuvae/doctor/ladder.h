// Tiny programs, each of which needs a little more of the NPU than the one before.
#pragma once

#include "meta/device_program.h"
#include "ops/bf16.h"
#include "ops/op_list.h"

#include <optional>

namespace npuvae::tool {

struct Rung {
  std::string name;
  /// What no earlier rung has used, and so the suspects if this is the first to fail.
  std::string adds;
  meta::DeviceProgram program;
  ops::Shape inputShape;
  ops::Shape outputShape;
  std::vector<Bf16> input;
  /// Worked out on the host, without the simulator or the kernels.
  std::vector<Bf16> reference;
  /// Absent if the program was written by hand. Its output must then be right to the bit.
  std::optional<ops::OpList> opList;
};

std::vector<Rung> makeLadder();

} // namespace npuvae::tool
