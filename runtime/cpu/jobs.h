// Each kind of stage, bound to memory and cut into tasks that may run in any order. No result
// depends on where the cuts fall, so none depends on the number of threads.
#pragma once

#include "runtime/cpu/plan.h"
#include "support/bf16.h"

#include <functional>

namespace npuvae::cpu {

struct Job {
  int64_t tasks;
  /// Each thread lends a task this many floats, which start on a cache line.
  int64_t scratchFloats;
  /// Roughly in multiply-adds, to weigh the job in progress reports.
  double cost;
  std::function<void(int64_t task, float *scratch)> run;
  /// If set, runs once after the tasks.
  std::function<void()> finish;
};

/// What a pass over a tensor costs per value, beside a multiply-add in a product.
constexpr double kCostPerValue = 32;

/// The address of each buffer.
struct Addresses {
  std::vector<std::byte *> buffers;

  template <typename T>
  T *of(BufferId buffer) const {
    return reinterpret_cast<T *>(buffers[buffer]);
  }

  Bf16 *row(const Matrix &matrix, int64_t index) const {
    return of<Bf16>(matrix.buffer) + index * matrix.stride();
  }
};

// A job refers to its stage and to the addresses.
Job makeJob(const RowStage &stage, const Addresses &addresses, int threads);
Job makeJob(const ConvStage &stage, const Addresses &addresses, int threads);
Job makeJob(const AmxStage &stage, const Addresses &addresses, int threads);
Job makeJob(const DirectStage &stage, const Addresses &addresses, int threads);
Job makeJob(const SpreadStage &stage, const Addresses &addresses, int threads);
Job makeJob(const GatherStage &stage, const Addresses &addresses, int threads);
Job makeJob(const FilterStage &stage, const Addresses &addresses, int threads);
Job makeJob(const PackStage &stage, const Addresses &addresses, int threads);
Job makeJob(const NormStage &stage, const Addresses &addresses, int threads);
Job makeJob(const CarryStage &stage, const Addresses &addresses, int threads);
Job makeJob(const AttentionStage &stage, const Addresses &addresses, int threads);

/// A kind of stage that is missing above must not become a Stage and come back here.
template <std::same_as<Stage> AnyStage>
Job makeJob(const AnyStage &stage, const Addresses &addresses, int threads) {
  return std::visit([&](const auto &kind) { return makeJob(kind, addresses, threads); }, stage);
}

} // namespace npuvae::cpu
