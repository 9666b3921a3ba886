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

/// No limit of the NPU: it bounds the time and memory that compiling takes.
constexpr int64_t kMaxInstructionBytes = int64_t{1} << 29;

llvm::FailureOr<std::vector<Job>> asOnlyJob(std::optional<Job> job) {
  if (!job)
    return llvm::failure();
  return std::vector{std::move(*job)};
}

/// The host, a constant, a regrid and a gather take whole rows.
void keepRowsWhole(mlir::func::FuncOp function, Storage &storage) {
  const auto keep = [&](mlir::ValueRange grids) {
    for (const mlir::Value grid : grids)
      storage.layoutOf(grid).keepWhole();
  };
  keep(function.getArguments());
  keep(function.front().getTerminator()->getOperands());
  for (tile::ConstantGridOp constant : function.getOps<tile::ConstantGridOp>())
    keep(constant.getResult());
  for (tile::RegridOp regrid : function.getOps<tile::RegridOp>())
    keep({regrid.getInput(), regrid.getResult()});
  for (tile::GatherOp gather : function.getOps<tile::GatherOp>())
    keep({gather.getInput(), gather.getResult()});
}

llvm::LogicalResult convert(mlir::func::FuncOp function, const compiler::ArrayLimits &limits) {
  if (!llvm::all_of(function.getArgumentTypes(), llvm::IsaPred<tile::GridType>) ||
      !llvm::all_of(function.getResultTypes(), llvm::IsaPred<tile::GridType>))
    return function.emitOpError("must take and give only grids");
  Storage storage;
  // With several of each, any input and output of one type may be paired as state, and swap places.
  if (function.getNumArguments() > 1 && function.getNumResults() > 1) {
    llvm::SmallVector<mlir::Value> ports(function.getArguments());
    llvm::append_range(ports, function.front().getTerminator()->getOperands());
    storage.layOutAlike(ports);
  }
  llvm::DenseMap<mlir::Operation *, schedule::SweepPlan> plans;
  for (tile::SweepOp sweep : function.getOps<tile::SweepOp>()) {
    std::optional<schedule::SweepPlan> plan = planOf(sweep);
    if (!plan)
      return llvm::failure();
    coverGrids(sweep, *plan, storage);
    plans.try_emplace(sweep, std::move(*plan));
  }
  keepRowsWhole(function, storage);
  storage.fitSteps(limits.stepBytes);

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
  Rotation rotation;
  int64_t instructionBytes = 0;
  for (mlir::Operation *op : tile::jobsOf(function)) {
    const std::optional<std::vector<Job>> jobs =
        llvm::TypeSwitch<mlir::Operation *, llvm::FailureOr<std::vector<Job>>>(op)
            .Case([&](tile::SweepOp sweep) {
              return lowerSweep(sweep, plans.at(sweep), storage, limits);
            })
            .Case([&](tile::RegridOp regrid) { return asOnlyJob(lowerRegrid(regrid, storage)); })
            .Case([&](tile::GatherOp gather) { return asOnlyJob(lowerGather(gather, storage)); })
            .Case([&](tile::NormTableOp norm) {
              return asOnlyJob(
                  lowerNormTable(norm, plans.at(norm.getMoments().getDefiningOp()), storage));
            });
    if (!jobs)
      return llvm::failure();
    for (const Job &job : *jobs) {
      for (const Phase &phase : job.phases)
        instructionBytes += phase.instructionBytes();
      if (instructionBytes > kMaxInstructionBytes)
        return mlir::emitError(op->getLoc(), "the instructions up to this layer could pass ")
               << (kMaxInstructionBytes >> 20) << " MiB";
      buildJobOp(builder, op, job, storage, rotation);
    }
  }
  function.erase();
  return llvm::success();
}

struct ConvertTileToArrayPass : impl::ConvertTileToArrayBase<ConvertTileToArrayPass> {
  ConvertTileToArrayPass() = default;
  explicit ConvertTileToArrayPass(const compiler::ArrayLimits &limits) : limits(limits) {}

  void runOnOperation() override {
    for (auto function : llvm::make_early_inc_range(getOperation().getOps<mlir::func::FuncOp>()))
      if (failed(convert(function, limits)))
        return signalPassFailure();
  }

  compiler::ArrayLimits limits;
};

} // namespace

std::unique_ptr<mlir::Pass> createConvertTileToArray(const compiler::ArrayLimits &limits) {
  return std::make_unique<ConvertTileToArrayPass>(limits);
}

} // namespace npuvae::lowering
