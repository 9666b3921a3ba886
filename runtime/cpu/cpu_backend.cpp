#include "runtime/cpu/cpu_backend.h"

#include "runtime/cpu/jobs.h"
#include "runtime/cpu/memory.h"
#include "support/error.h"
#include "support/thread_pool.h"

namespace npuvae::cpu {
namespace {

class CpuBackend final : public runtime::Backend {
public:
  CpuBackend(const ops::OpList &list, int threads, const ConvChoices &choices)
      : batch_(list.tensors[list.input].type.shape[0]), plan_(makePlan(list, choices)),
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

  int64_t inputParts() const override { return plan_.input.isSplit ? 2 : 1; }

  void decode(std::span<const Bf16> input, std::span<Bf16> output,
              const Progress &progress) override {
    const Matrix &in = plan_.input, &out = plan_.output;
    requireSize("input", input.size(), in);
    requireSize("output", output.size(), out);
    double finishedCost = 0;
    for (int64_t image = 0; image < batch_; ++image) {
      for (int64_t part = 0; part < inputParts(); ++part) {
        const Bf16 *from = &input[(part * batch_ + image) * in.rows * in.channels];
        for (int64_t row = 0; row < in.rows; ++row, from += in.channels) {
          Bf16 *to = addresses_.row(in, row) + part * padded(in.channels);
          std::fill(std::copy_n(from, in.channels, to), to + padded(in.channels), Bf16{});
        }
      }
      for (const Job &job : jobs_) {
        run(job, finishedCost, progress);
        finishedCost += job.cost;
      }
      for (int64_t row = 0; row < out.rows; ++row)
        std::copy_n(addresses_.row(out, row), out.channels,
                    &output[(image * out.rows + row) * out.channels]);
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

  void requireSize(std::string_view role, size_t size, const Matrix &matrix) const {
    const int64_t expected = batch_ * matrix.rows * matrix.channels * (matrix.isSplit ? 2 : 1);
    if (static_cast<int64_t>(size) != expected)
      throw Error("the decoder's {} has {} values, but the buffer holds {}", role, expected, size);
  }

  void run(const Job &job, double finishedCost, const Progress &progress) {
    pool_.forEach(job.tasks, [&](int64_t task, int worker) {
      // Worker 0 is the thread that called decode.
      if (worker == 0 && progress)
        progress((finishedCost + job.cost * task / job.tasks) / totalCost_);
      job.run(task, reinterpret_cast<float *>(scratch_.get()) + worker * scratchFloats_);
    });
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
