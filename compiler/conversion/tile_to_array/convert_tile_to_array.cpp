#include "compiler/conversion/tile_to_array/jobs.h"
#include "compiler/conversion/tile_to_array/passes.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

namespace npuvae::lowering {

#define GEN_PASS_DEF_CONVERTTILETOARRAY
#include "compiler/conversion/tile_to_array/passes.pass-decls.inc"

namespace {

llvm::LogicalResult convert(mlir::func::FuncOp function) {
  if (!llvm::all_of(function.getArgumentTypes(), llvm::IsaPred<tile::GridType>) ||
      !llvm::all_of(function.getResultTypes(), llvm::IsaPred<tile::GridType>))
    return function.emitOpError("must take and give only grids");
  Storage storage;
  llvm::DenseMap<mlir::Operation *, schedule::SweepPlan> plans;
  for (tile::SweepOp sweep : function.getOps<tile::SweepOp>()) {
    std::optional<schedule::SweepPlan> plan = planOf(sweep);
    if (!plan)
      return llvm::failure();
    coverGrids(sweep, *plan, storage);
    plans.try_emplace(sweep, std::move(*plan));
  }

  IndexBuilder builder(function.getLoc(), function);
  const auto place = [&](array::Argument argument, mlir::ValueRange grids) {
    return builder.getAttr<array::HostLayoutsAttr>(llvm::map_to_vector(
        storage.placeSideBySide(argument, grids), [&](const device::HostLayout &layout) {
          return builder.getAttr<array::HostLayoutAttr>(layout);
        }));
  };
  auto program = array::ProgramOp::create(
      builder, place(array::Argument::Input, function.getArguments()),
      place(array::Argument::Output, function.front().getTerminator()->getOperands()));
  builder.createBlock(&program.getBodyRegion());
  storage.declareIn(program);
  for (mlir::Operation *op : tile::jobsOf(function)) {
    const std::optional<Job> job =
        llvm::TypeSwitch<mlir::Operation *, llvm::FailureOr<Job>>(op)
            .Case([&](tile::SweepOp sweep) { return lowerSweep(sweep, plans.at(sweep), storage); })
            .Case([&](tile::RegridOp regrid) { return lowerRegrid(regrid, storage); })
            .Case([&](tile::NormTableOp norm) {
              return lowerNormTable(norm, plans.at(norm.getMoments().getDefiningOp()), storage);
            });
    if (!job)
      return llvm::failure();
    buildJobOp(builder, op, *job, storage);
  }
  function.erase();
  return llvm::success();
}

struct ConvertTileToArrayPass : impl::ConvertTileToArrayBase<ConvertTileToArrayPass> {
  void runOnOperation() override {
    for (auto function : llvm::make_early_inc_range(getOperation().getOps<mlir::func::FuncOp>()))
      if (failed(convert(function)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace npuvae::lowering
