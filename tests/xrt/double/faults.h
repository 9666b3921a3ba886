#pragma once

#include "runtime/sim/simulator.h"

#include <string>
#include <vector>

namespace npuvae::test {

/// Something for the double to get wrong, written as NAME or NAME:KERNEL. With NAME:KERNEL+OTHER,
/// the fault waits in each run until the other kernel has been called.
///
///   no-device, context, buffer, instructions, sync   That call fails.
///   timeout, abort, error   Every run ends so.
///   signal                  A run's first wait is interrupted.
///   stale                   Only a context's first run writes.
///   wrong-product           In a run that is given weights, half of the output is spoilt.
///   lost-bytes              Likewise, a little of it.
///   wrong-kernel:KERNEL     On core (0,3), the kernel does nothing.
///   lost-token:KERNEL       Once the kernel is called, column 0's results give no token.
///   other-rounding:KERNEL   The kernel rounds down, so its results differ in their last place.
///   slow-dma                DRAM takes a nanosecond more for every four bytes.
class Fault {
public:
  explicit Fault(const std::string &text);

  /// $XRT_DOUBLE_FAULT.
  static Fault inEnvironment();

  bool is(std::string_view name) const { return name == name_; }

  /// What makes the fault happen in one run of a simulator with one thread.
  sim::Hooks hooks() const;

private:
  std::string name_;
  std::vector<core::Opcode> kernels_;
};

} // namespace npuvae::test
