#include "compiler/conversion/tile_to_array/jobs.h"
#include "compiler/dialect/tile/describe.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>

namespace npuvae::lowering {
namespace {

/// What it does, in order, such as "affine+silu+convolve+add+moments".
std::string kindOf(mlir::Operation *op) {
  auto sweep = llvm::dyn_cast<tile::SweepOp>(op);
  if (!sweep)
    return op->getName().stripDialect().str();
  llvm::SmallVector<llvm::StringRef> parts;
  sweep.walk([&](mlir::Operation *inner) {
    if (!llvm::isa<tile::SweepOp, tile::LoadOp>(inner))
      parts.push_back(compiler::kindOf(inner));
  });
  if (sweep.moments())
    parts.push_back("moments");
  if (sweep.grid() && sweep.grid().getType().getFormat() != tile::Format::Bf16)
    parts.push_back("encode");
  return parts.empty() ? "copy" : llvm::join(parts, "+");
}

/// As the op list has them, so an upsampling counts as if it were not folded.
int64_t macsOf(mlir::Operation *op) {
  auto sweepOp = llvm::dyn_cast<tile::SweepOp>(op);
  if (!sweepOp)
    return 0;
  const schedule::Sweep sweep = tile::describe(sweepOp);
  const auto [pixels, width, channels] = sweep.extent;
  if (sweep.source == schedule::Source::Attend)
    return pixels * sweep.keys * (sweep.terms[0].depth + channels);
  int64_t perOutput = sweep.isProduct() ? sweep.terms[0].depth : 0;
  if (auto convolve = llvm::dyn_cast<tile::ConvolveOp>(sweepOp.source()))
    perOutput = convolve.productsPerValue() * (sweep.doubles ? 4 : 1);
  return pixels * static_cast<int64_t>(sweepOp.getChannels()) * perOutput;
}

} // namespace

void buildJobOp(IndexBuilder &builder, mlir::Operation *op, const Job &job,
                const Storage &storage) {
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
                           static_cast<int64_t>(job.cycles), kindOf(op), job.tactic, macsOf(op));
  builder.fill(jobOp.getBodyRegion(), [&] {
    for (const Phase &phase : job.phases)
      buildPhase(builder, phase);
  });
}

} // namespace npuvae::lowering
