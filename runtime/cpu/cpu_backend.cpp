#include "runtime/cpu/cpu_backend.h"

#include "runtime/cpu/in_place.h"
#include "runtime/cpu/jobs.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/state.h"
#include "support/thread_pool.h"

namespace npuvae::cpu {
namespace {

std::vector<runtime::ImageLayout> layoutsOf(const std::vector<Matrix> &matrices) {
  std::vector<runtime::ImageLayout> layouts;
  for (const Matrix &matrix : matrices) {
    const int64_t width = padded(matrix.channels);
    layouts.push_back(runtime::ImageLayout::ofRows(matrix.rows, matrix.channels, matrix.stride(), 0,
                                                   matrix.isSplit ? width : 0));
    layouts.back().padding = width - matrix.channels;
  }
  return layouts;
}

/// The heap would keep the pages, and so the weights would be in memory three times over.
void release(std::vector<std::byte> &weights) {
  discardPages(weights);
  weights = std::vector<std::byte>();
}

/// A job with its scratch, in which the threads' shares lie side by side.
struct PlacedJob : Job {
  float *scratch = nullptr;

  int64_t floatsPerThread() const { return roundUp(scratchFloats, kLine); }
  void runOn(int worker, int64_t task) const { run(task, scratch + worker * floatsPerThread()); }
};

class CpuBackend final : public runtime::ImageBackend {
public:
  CpuBackend(const ops::OpList &list, Plan plan, int threads, bool isStream)
      : ImageBackend(list.tensors[list.inputs[0]].type.shape[0], layoutsOf(plan.inputs),
                     layoutsOf(plan.outputs)),
        plan_(std::move(plan)), isStream_(isStream), pool_(threads) {
    std::vector<PlacedJob> preparations = jobsFor(plan_.preparations);
    jobs_ = jobsFor(plan_.stages);
    placeBuffers(preparations);
    for (const PlacedJob &job : preparations)
      pool_.forEach(job.tasks, [&](int64_t task, int worker) { job.runOn(worker, task); });
    for (const PlacedJob &job : jobs_)
      totalCost_ += job.cost;
  }

  /// The plan's stages have checked the state, and carried a stream's.
  void advanceState() override {
    if (!isStream_)
      for (const auto [input, output] : plan_.state)
        std::swap(addresses_.buffers[plan_.inputs[input].buffer],
                  addresses_.buffers[plan_.outputs[output].buffer]);
  }

  void discard(const runtime::StoredImage &image) override {
    discardPages(
        std::span(static_cast<std::byte *>(image.buffer), image.layout.values() * sizeof(Bf16)));
  }

  void discardAll() override {
    std::byte *first = memory_.get();
    for (const std::span<std::byte> kept : weights_) {
      discardPages({first, kept.data()});
      first = std::to_address(kept.end());
    }
    discardPages({first, memory_.get() + memoryBytes_});
  }

private:
  void *inputBuffer(size_t port) override { return addresses_.buffers[plan_.inputs[port].buffer]; }
  void *outputBuffer(size_t port) override {
    return addresses_.buffers[plan_.outputs[port].buffer];
  }

  void run(const Progress &progress) override {
    double finishedCost = 0;
    for (size_t index = 0; index < jobs_.size(); ++index) {
      runStage(plan_.stages[index], jobs_[index], finishedCost, progress);
      finishedCost += jobs_[index].cost;
    }
    progress(1);
  }

  std::vector<PlacedJob> jobsFor(const std::vector<Stage> &stages) const {
    std::vector<PlacedJob> jobs;
    jobs.reserve(stages.size());
    for (const Stage &stage : stages)
      jobs.push_back({makeJob(stage, addresses_, pool_.size())});
    return jobs;
  }

  /// Moves the constants out of the plan. The threads' scratch is placed by liveness too: wide
  /// layers need the most, and those have the smallest images.
  void placeBuffers(std::vector<PlacedJob> &preparations) {
    std::vector<Lifetime> scratches;
    const auto addScratch = [&](const PlacedJob &job, int64_t stage) {
      scratches.push_back(
          {pool_.size() * job.floatsPerThread() * int64_t{sizeof(float)}, stage, stage});
    };
    for (const PlacedJob &job : preparations)
      addScratch(job, 0);
    for (int64_t stage = 0; stage < std::ssize(jobs_); ++stage)
      addScratch(jobs_[stage], stage);
    const MemoryPlan layout = layOutMemory(plan_, scratches);
    memoryBytes_ = layout.bytes;
    memory_ = allocateBlock(memoryBytes_);

    auto offset = layout.offsets.begin() + std::ssize(plan_.buffers);
    for (std::vector<PlacedJob> *jobs : {&preparations, &jobs_})
      for (PlacedJob &job : *jobs)
        job.scratch = reinterpret_cast<float *>(memory_.get() + *offset++);
    const std::vector<bool> areWeights = findWeights(plan_);
    for (BufferId id = 0; id < plan_.buffers.size(); ++id) {
      Buffer &buffer = plan_.buffers[id];
      std::byte *first = addresses_.buffers.emplace_back(&memory_[layout.offsets[id]]);
      std::ranges::copy(buffer.constant, first);
      release(buffer.constant);
      if (areWeights[id])
        weights_.emplace_back(first, buffer.bytes);
    }
    std::ranges::sort(weights_, {}, &std::span<std::byte>::data);
  }

  void runStage(const Stage &stage, const PlacedJob &job, double finishedCost,
                const Progress &progress) {
    for (int64_t first = 0, end = 0; first < job.tasks; first = end) {
      end = endOfWave(plan_, stage, first, job.tasks);
      pool_.forEach(end - first, [&](int64_t index, int worker) {
        const int64_t task = first + index;
        // Worker 0 is the thread that called decode.
        if (worker == 0)
          progress((finishedCost + job.cost * task / job.tasks) / totalCost_);
        job.runOn(worker, task);
      });
    }
    if (job.finish)
      job.finish();
  }

  Plan plan_;
  bool isStream_;
  ThreadPool pool_;
  int64_t memoryBytes_ = 0;
  Block memory_;
  /// Where they lie in that memory, in order.
  std::vector<std::span<std::byte>> weights_;
  Addresses addresses_;
  std::vector<PlacedJob> jobs_;
  double totalCost_ = 0;
};

} // namespace
} // namespace npuvae::cpu

namespace npuvae::runtime {

std::unique_ptr<Backend> makeCpuBackend(const ops::OpList &list, int threads) {
  return makeTunedCpuBackend(list, threads, {});
}

std::unique_ptr<Backend> makeTunedCpuBackend(const ops::OpList &list, int threads,
                                             const cpu::ConvChoices &choices) {
  return std::make_unique<cpu::CpuBackend>(list, cpu::makePlan(list, choices), threads, false);
}

std::unique_ptr<ImageBackend> makeCpuBackendWithState(ops::OpList list, int threads,
                                                      const cpu::ConvChoices &choices,
                                                      const KeptState &state) {
  // State comes from an output, so its low part would be all zeros.
  for (const meta::State &pair : state.pairs)
    list.tensors[list.inputs[pair.input]].type.isSplit = false;
  cpu::Plan plan = cpu::makePlan(list, choices);
  if (!state.pairs.empty())
    cpu::keepState(plan, list, state);
  // The plan has its own constants, and placing those copies them once more.
  for (ops::Tensor &tensor : list.tensors)
    cpu::release(tensor.data);
  return std::make_unique<cpu::CpuBackend>(list, std::move(plan), threads, state.isStream);
}

} // namespace npuvae::runtime
