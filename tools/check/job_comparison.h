// Finds where an NPU leaves the simulator. Each job runs alone on both, from the simulator's
// inputs, so that neither rounding nor an earlier fault is carried into it.
#pragma once

#include "runtime/xrt/xrt_backend.h"
#include "tools/check/lone_job.h"
#include "tools/check/tensor_judgement.h"

#include <set>

namespace npuvae::tool {

struct WrongTensor {
  /// An index into the layer map's tensors.
  int64_t tensor;
  TensorJudgement judgement;
  /// The tile that made the first wrong piece, and all that made any. Each is a core, or a memtile
  /// where no core takes part.
  device::Tile firstTile;
  std::set<device::Tile> tiles;
};

struct JobResult {
  /// The NPU's failure, such as a time-out. The rest is empty then.
  std::optional<std::string> failure;
  std::vector<WrongTensor> wrong;
  /// Over all of the job's values.
  Deviation deviation;
  /// The job has read moments that the NPU gathered otherwise than the simulator. They cannot be
  /// judged themselves, so a fault in them shows only here.
  bool readsOtherMoments = false;
};

/// A decode as `run` does it, against the simulator's.
struct WholeResult {
  std::optional<std::string> failure;
  /// With a failure: the first job after which the streams, cut short there, fail too.
  size_t failingJob = 0;
  Deviation deviation;
};

struct FaultyJob {
  size_t job;
  JobResult result;
};

class JobComparison {
public:
  /// One image: the shapes are [1, pixels..., channels], and `inputs` is as Backend::decode takes
  /// it. The program outlives this.
  JobComparison(runtime::Npu npu, const device::DeviceProgram &program,
                std::vector<Shape> inputShapes, std::vector<Shape> outputShapes,
                std::vector<Bf16> inputs, int threads);

  /// Takes the jobs in order.
  JobResult compareNextJob() { return compareNextJob(Setting::Alone); }

  /// After the last job. It shows the faults that need one job to follow another.
  WholeResult compareWhole() const;

  /// Cuts the streams short after each job in turn, and gives the first whose results do not follow
  /// from the NPU's own inputs to it. Bisecting could miss that, since later jobs may be right.
  std::optional<FaultyJob> findFaultInSequence() const;

private:
  using Contents = std::map<int64_t, std::vector<std::byte>>;

  enum class Setting : uint8_t { Alone, AfterEarlierJobs };

  JobResult compareNextJob(Setting setting);
  /// Each gives the NPU's failure, or else fills `actual` as the job's row of outputs.
  std::optional<std::string> runAlone(const LoneJob &job, std::span<Bf16> actual) const;
  std::optional<std::string> runAfterEarlierJobs(const LoneJob &job, std::span<Bf16> actual) const;
  std::span<const std::byte> simulated(int64_t tensor) const;
  std::vector<Bf16> inputOf(const LoneJob &job, const Contents &instead) const;
  void keepResults(const LoneJob &job, std::span<const std::byte> expected,
                   std::span<const std::byte> actual, Setting setting);
  void judge(const LoneJob &job, std::span<const std::byte> expected,
             std::span<const std::byte> actual, JobResult &result) const;
  std::optional<std::string> decodeOnNpu(const device::DeviceProgram &program,
                                         std::span<Bf16> outputs) const;

  runtime::Npu npu_;
  const device::DeviceProgram &program_;
  std::vector<Shape> inputShapes_;
  std::vector<Shape> outputShapes_;
  std::vector<Bf16> inputs_;
  int threads_;

  JobSplitter splitter_;
  size_t job_ = 0;
  std::vector<std::byte> inputBuffer_;
  /// By tensor: what the simulator's jobs have written, while a later one needs it. For jobs after
  /// the earlier ones, the values are the NPU's.
  Contents written_;
  /// The NPU gets its own moments back.
  Contents npuMoments_;
};

} // namespace npuvae::tool
