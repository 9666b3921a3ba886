#include "compiler/dialect/array/array.h"
#include "compiler/dialect/array/passes.h"
#include "device/overlay.h"
#include "support/integer_math.h"
#include "support/memory_plan.h"

namespace npuvae::array {

#define GEN_PASS_DEF_PLACEBUFFERS
#include "compiler/dialect/array/passes.pass-decls.inc"

namespace {

void place(ProgramOp program) {
  llvm::DenseMap<mlir::Operation *, int64_t> jobNumbers;
  for (const auto [number, job] : llvm::enumerate(program.getOps<JobOp>()))
    jobNumbers[job] = static_cast<int64_t>(number);

  std::array<int64_t, overlay::kArguments> ends{};
  std::vector<BufferOp> scratch;
  std::vector<Lifetime> lifetimes;
  for (BufferOp buffer : program.getOps<BufferOp>()) {
    const auto bytes = static_cast<int64_t>(buffer.getBytes());
    if (buffer.getArgument() != Argument::Scratch) {
      int64_t &end = ends[static_cast<int>(buffer.getArgument())];
      if (!buffer.getOffsetAttr())
        buffer.setOffset(end);
      end = std::max(end, buffer.getOffsetAttr().getInt() + roundUp(bytes, kBufferAlignment));
      continue;
    }
    Lifetime lifetime{bytes};
    for (mlir::Operation *user : buffer->getUsers())
      lifetime.include(jobNumbers.lookup(program.getBody()->findAncestorOpInBlock(*user)));
    scratch.push_back(buffer);
    lifetimes.push_back(lifetime);
  }
  const MemoryPlan plan = planMemory(lifetimes);
  for (auto [buffer, offset] : llvm::zip_equal(scratch, plan.offsets))
    buffer.setOffset(offset);
}

struct PlaceBuffersPass : impl::PlaceBuffersBase<PlaceBuffersPass> {
  void runOnOperation() override { llvm::for_each(getOperation().getOps<ProgramOp>(), place); }
};

} // namespace
} // namespace npuvae::array
