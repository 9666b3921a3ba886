// What decides where layers, runs, the scratch and rows are cut. Tests lower these, so that small
// pictures are cut as only large ones otherwise are.
#pragma once

#include <cstdint>

namespace npuvae::compiler {

struct ArrayLimits {
  /// A run's estimated time. The driver kills a run after 2 s, the lowest power level is 2.3 times
  /// slower than the highest, and the estimate may be a fifth too low.
  double runSeconds = 0.4;
  /// A run's instructions. The decoders of a process share the driver's heap.
  int64_t runInstructionBytes = int64_t{16} << 20;
  /// Offsets into a run's argument stay below this. It is a multiple of a page.
  int64_t argumentBytes = int64_t{1} << 32;
  /// A shim's descriptor steps no further.
  int64_t stepBytes = int64_t{4} << 20;
};

} // namespace npuvae::compiler
