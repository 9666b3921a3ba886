// Which steps a script executes does not depend on time or on data. So it is interpreted once, and
// what comes of that serves every core, job and assumption that meets the same script.
#pragma once

#include "npu_kernels/core_program.h"
#include "runtime/sim/stretch.h"

#include <mutex>
#include <string>
#include <unordered_map>

namespace npuvae::sim {

struct Course {
  /// It ends with Halt.
  const Stretch *whole;
  core::CoreProgram beforeHalt;
};

/// Threads may share it. Stretches never change, and last as long as this does.
class Courses {
public:
  /// The course of the script that the core has just started. Leaves the script as running it
  /// would, and the core's program and locks alone. Throws what the script would.
  Course of(const core::CoreProgram &started, std::span<std::byte> memory, core::KernelSet loaded);

private:
  class Interpreter;

  /// What running a loop or a script has led to.
  struct Outcome {
    const Stretch *stretch;
    core::CoreProgram program;
    std::vector<std::byte> text;
  };
  /// By all that an outcome depends on: the program's state, the rings and the text.
  using Outcomes = std::unordered_map<std::string, Outcome>;

  std::mutex mutex_;
  Stretches stretches_;
  Outcomes ofScripts_;
  Outcomes ofLoops_;
};

} // namespace npuvae::sim
