#pragma once

#include "device/register_map.h"
#include "device/timing.h"
#include "device/transaction.h"
#include "support/overloaded.h"

namespace npuvae::device {

/// How long the firmware is busy with an instruction, waits excluded.
inline double firmwareCyclesOf(const Instruction &instruction) {
  using namespace timing;
  return std::visit(Overloaded{
                        [](const Write &op) {
                          const bool pushes =
                              Register::at(op.address).kind == Register::Kind::Queue;
                          return pushes ? kPushCycles : kWriteCycles;
                        },
                        [](const BlockWrite &op) {
                          const auto bytes = static_cast<double>(op.words.size() * kWordBytes);
                          return std::max(kWriteCycles, bytes * kBlockWriteCyclesPerByte);
                        },
                        [](const MaskWrite &) { return kMaskWriteCycles; },
                        [](const MaskPoll &) { return kWaitCycles; },
                        [](const AwaitToken &op) { return op.columns * kWaitCycles; },
                        [](const auto &) { return kWriteCycles; },
                    },
                    instruction);
}

} // namespace npuvae::device
