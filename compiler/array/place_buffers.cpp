#include "compiler/array/array.h"
#include "compiler/array/passes.h"
#include "meta/device/overlay.h"
#include "meta/scratch_plan.h"
#include "ops/integer_math.h"

namespace npuvae::array {

#define GEN_PASS_DEF_PLACEBUFFERS
#include "compiler/array/passes.pass-decls.inc"

namespace {

constexpr int64_t kAlignment = 64;

void place(ProgramOp program) {
  llvm::DenseMap<mlir::Operation *, int64_t> jobNumbers;
  for (const auto [number, job] : llvm::enumerate(program.getOps<JobOp>()))
    jobNumbers[job] = static_cast<int64_t>(number);

  std::array<int64_t, overlay::kArguments> ends{};
  std::vector<BufferOp> scratch;
  std::vector<meta::Lifetime> lifetimes;
  for (BufferOp buffer : program.getOps<BufferOp>()) {
    const auto bytes = static_cast<int64_t>(buffer.getBytes());
    if (buffer.getArgument() != Argument::Scratch) {
      int64_t &end = ends[static_cast<int>(buffer.getArgument())];
      buffer.setOffset(end);
      end += roundUp(bytes, kAlignment);
      continue;
    }
    meta::Lifetime lifetime{bytes, jobNumbers.size(), 0};
    for (mlir::Operation *user : buffer->getUsers()) {
      const int64_t job = jobNumbers.lookup(program.getBody()->findAncestorOpInBlock(*user));
      lifetime.first = std::min(lifetime.first, job);
      lifetime.last = std::max(lifetime.last, job);
    }
    scratch.push_back(buffer);
    lifetimes.push_back(lifetime);
  }
  const meta::ScratchPlan plan = meta::planScratch(lifetimes);
  for (auto [buffer, offset] : llvm::zip_equal(scratch, plan.offsets))
    buffer.setOffset(offset);
}

struct PlaceBuffersPass : impl::PlaceBuffersBase<PlaceBuffersPass> {
  void runOnOperation() override { llvm::for_each(getOperation().getOps<ProgramOp>(), place); }
};

} // namespace
} // namespace npuvae::array
