// Takes a program's streams apart at its jobs, which are the layers of its layer map.
#pragma once

#include "device/device_program.h"
#include "runtime/sim/register_shadow.h"
#include "support/shape.h"

namespace npuvae::tool {

/// Tensors side by side in one host buffer.
struct TensorRow {
  /// By index into the layer map's tensors.
  std::map<int64_t, int64_t> offsets;
  /// Of the buffer, as a back end takes it.
  Shape shape;
};

/// A job as a program of its own, which any back end can run. But for the weights, all that it
/// reads is its input, and all that it writes its output.
struct LoneJob {
  device::DeviceProgram program;
  TensorRow reads;
  TensorRow writes;
};

/// Earlier jobs may have set a job up. So it gets what they left in the memtiles and cores, and
/// then its own instructions, in which only the host addresses change.
class JobSplitter {
public:
  /// The program outlives this. Throws unless its layer map fits it, and each job's inputs and
  /// outputs fit a host buffer each.
  explicit JobSplitter(const device::DeviceProgram &program);

  /// Gives the jobs in order.
  LoneJob next();

private:
  void note(const device::Instruction &instruction);
  std::vector<device::Instruction> setUpSoFar() const;
  device::PatchAddress relocated(const device::PatchAddress &patch, const LoneJob &job) const;

  const device::DeviceProgram &program_;
  size_t job_ = 0;

  // Of the job's run.
  device::TransactionReader reader_;
  sim::RegisterShadow shadow_;
  /// The push of each task that loops and has not been reset.
  std::map<device::Channel, device::Write> loops_;
};

/// The program as it is, up to the end of this job.
device::DeviceProgram cutShortAfter(device::DeviceProgram program, size_t job);

} // namespace npuvae::tool
