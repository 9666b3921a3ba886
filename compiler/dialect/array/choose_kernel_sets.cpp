#include "compiler/dialect/array/choose_kernel_sets.h"

#include "device/kernel_sets.h"

namespace npuvae::array {
namespace {

/// Consecutive jobs, and the sets that can run them all.
struct Stretch {
  core::KernelSets sets = core::kInEverySet;
  size_t jobs = 0;
};

llvm::FailureOr<core::KernelSets> setsThatRun(JobOp job) {
  core::KernelSets sets = core::kInEverySet;
  const mlir::WalkResult result = job.walk([&](KernelOp call) -> mlir::WalkResult {
    sets &= core::setsThatHold(core::findKernel(call.getKernel())->opcode);
    if (sets != 0)
      return mlir::WalkResult::advance();
    return job.emitError("no kernel set holds ")
           << call.getKernel() << " and the kernels that this layer calls before it";
  });
  if (result.wasInterrupted())
    return llvm::failure();
  return sets;
}

} // namespace

llvm::FailureOr<std::vector<core::KernelSet>> chooseKernelSets(ProgramOp program) {
  // Making each stretch as long as it can be gives the fewest.
  std::vector<Stretch> stretches(1);
  for (const JobOp job : program.getOps<JobOp>()) {
    const std::optional<core::KernelSets> sets = setsThatRun(job);
    if (!sets)
      return llvm::failure();
    if ((stretches.back().sets & *sets) == 0)
      stretches.emplace_back();
    stretches.back().sets &= *sets;
    ++stretches.back().jobs;
  }
  // The next image starts where this one ends.
  if (const core::KernelSets both = stretches.front().sets & stretches.back().sets; both != 0)
    stretches.front().sets = stretches.back().sets = both;

  std::vector<core::KernelSet> chosen;
  for (const auto [sets, jobs] : stretches)
    chosen.insert(chosen.end(), jobs, core::firstOf(sets));
  return chosen;
}

} // namespace npuvae::array
