#include "compiler/conversion/tile_to_array/jobs.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>

namespace npuvae::lowering {
namespace {

/// What it does, in order, such as "affine+silu+convolve+add+moments".
std::string kindOf(mlir::Operation *op) {
  auto sweep = llvm::dyn_cast<tile::SweepOp>(op);
  if (!sweep)
    return op->getName().stripDialect().str();
  llvm::SmallVector<llvm::StringRef> names;
  sweep.walk([&](mlir::Operation *inner) {
    if (!llvm::isa<tile::SweepOp, tile::LoadOp>(inner))
      names.push_back(compiler::kindOf(inner));
  });
  if (sweep.moments())
    names.push_back("moments");
  if (sweep.grid() && sweep.grid().getType().getFormat() != tile::Format::Bf16)
    names.push_back("encode");
  return names.empty() ? "copy" : llvm::join(names, "+");
}

} // namespace

void buildJobOp(IndexBuilder &builder, mlir::Operation *op, const Job &job, const Storage &storage,
                Rotation &rotation) {
  const auto addBuffers = [&](llvm::SetVector<mlir::Value> &buffers, mlir::ValueRange values) {
    for (const mlir::Value value : values)
      if (const mlir::Value buffer = storage.findBuffer(value))
        buffers.insert(buffer);
  };
  llvm::SetVector<mlir::Value> reads;
  llvm::SetVector<mlir::Value> writes;
  op->walk([&](mlir::Operation *inner) { addBuffers(reads, inner->getOperands()); });
  addBuffers(writes, op->getResults());

  builder.setLoc(op->getLoc());
  auto jobOp =
      array::JobOp::create(builder, reads.getArrayRef(), writes.getArrayRef(),
                           static_cast<int64_t>(job.cycles), kindOf(op), job.tactic, job.macs);
  builder.fill(jobOp.getBodyRegion(), [&] {
    for (const Phase &phase : job.phases)
      buildPhase(builder, phase, rotation);
  });
}

} // namespace npuvae::lowering
