#include "runtime/cpu/cpu_backend.h"

#include "runtime/cpu/in_place.h"
#include "runtime/cpu/jobs.h"
#include "runtime/cpu/memory.h"
#include "support/error.h"
#include "support/thread_pool.h"

namespace npuvae::cpu {
namespace {

class CpuBackend final : public runtime::Backend {
public:
  CpuBackend(const ops::OpList &list, int threads, const ConvChoices &choices)
      : batch_(list.tensors[list.inputs[0]].type.shape[0]), plan_(makePlan(list, choices)),
        pool_(threads) {
    placeBuffers();
    for (const Stage &stage : plan_.stages) {
      jobs_.push_back(std::visit(
          [&](const auto &work) { return makeJob(work, addresses_, pool_.size()); }, stage));
      scratchFloats_ = std::max(scratchFloats_, jobs_.back().scratchFloats);
      totalCost_ += batch_ * jobs_.back().cost;
    }
    scratch_ = allocateBlock(pool_.size() * scratchFloats_ * sizeof(float));
  }

  int64_t inputParts(size_t input) const override { return partsOf(plan_.inputs[input]); }

  void decode(std::span<const Bf16> inputs, std::span<Bf16> outputs,
              const Progress &progress) override {
    requireSize("input", inputs.size(), plan_.inputs);
    requireSize("output", outputs.size(), plan_.outputs);
    double finishedCost = 0;
    for (int64_t image = 0; image < batch_; ++image) {
      forEachRow(plan_.inputs, image, [&](int64_t element, Bf16 *row, int64_t channels) {
        std::fill(std::copy_n(&inputs[element], channels, row), row + padded(channels), Bf16{});
      });
      for (size_t index = 0; index < jobs_.size(); ++index) {
        run(plan_.stages[index], jobs_[index], finishedCost, progress);
        finishedCost += jobs_[index].cost;
      }
      forEachRow(plan_.outputs, image, [&](int64_t element, const Bf16 *row, int64_t channels) {
        std::copy_n(row, channels, &outputs[element]);
      });
    }
    if (progress)
      progress(1);
  }

private:
  /// Moves the constants out of the plan.
  void placeBuffers() {
    const MemoryPlan layout = layOutMemory(plan_);
    memory_ = allocateBlock(layout.bytes);
    for (BufferId id = 0; id < plan_.buffers.size(); ++id) {
      addresses_.buffers.push_back(&memory_[layout.offsets[id]]);
      std::ranges::copy(std::exchange(plan_.buffers[id].constant, {}), addresses_.buffers[id]);
    }
  }

  static int64_t partsOf(const Matrix &matrix) { return matrix.isSplit ? 2 : 1; }

  /// Pairs each row of one image with its first element in the dense tensors.
  template <typename Copy>
  void forEachRow(const std::vector<Matrix> &matrices, int64_t image, const Copy &copy) const {
    int64_t first = 0;
    for (const Matrix &matrix : matrices) {
      for (int64_t part = 0; part < partsOf(matrix); ++part) {
        for (int64_t row = 0; row < matrix.rows; ++row)
          copy(first + (image * matrix.rows + row) * matrix.channels,
               addresses_.row(matrix, row) + part * padded(matrix.channels), matrix.channels);
        first += batch_ * matrix.rows * matrix.channels;
      }
    }
  }

  void requireSize(std::string_view role, size_t size, const std::vector<Matrix> &matrices) const {
    int64_t expected = 0;
    for (const Matrix &matrix : matrices)
      expected += batch_ * matrix.rows * matrix.channels * partsOf(matrix);
    if (static_cast<int64_t>(size) != expected)
      throw Error("the decoder's {} has {} values, but the buffer holds {}", role, expected, size);
  }

  void run(const Stage &stage, const Job &job, double finishedCost, const Progress &progress) {
    for (int64_t first = 0, end = 0; first < job.tasks; first = end) {
      end = endOfWave(plan_, stage, first, job.tasks);
      pool_.forEach(end - first, [&](int64_t index, int worker) {
        const int64_t task = first + index;
        // Worker 0 is the thread that called decode.
        if (worker == 0 && progress)
          progress((finishedCost + job.cost * task / job.tasks) / totalCost_);
        job.run(task, reinterpret_cast<float *>(scratch_.get()) + worker * scratchFloats_);
      });
    }
    if (job.finish)
      job.finish();
  }

  int64_t batch_;
  Plan plan_;
  ThreadPool pool_;
  Block memory_;
  Addresses addresses_;
  std::vector<Job> jobs_;
  double totalCost_ = 0;
  /// For each thread.
  int64_t scratchFloats_ = 0;
  Block scratch_;
};

} // namespace
} // namespace npuvae::cpu

namespace npuvae::runtime {

std::unique_ptr<Backend> makeCpuBackend(const ops::OpList &list, int threads) {
  return makeTunedCpuBackend(list, threads, {});
}

std::unique_ptr<Backend> makeTunedCpuBackend(const ops::OpList &list, int threads,
                                             const cpu::ConvChoices &choices) {
  return std::make_unique<cpu::CpuBackend>(list, threads, choices);
}

} // namespace npuvae::runtime
