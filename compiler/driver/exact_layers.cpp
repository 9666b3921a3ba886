#include "compiler/driver/exact_layers.h"

#include "compiler/conversion/nn_to_dd/passes.h"
#include "compiler/dialect/dd/dd.h"
#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/nn/gradient.h"
#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/import/onnx/import.h"
#include "compiler/support/diagnostics.h"
#include "support/error.h"

#include <fmt/ranges.h>

namespace npuvae::compiler {
namespace {

using mlir::func::FuncOp;

FuncOp functionOf(mlir::ModuleOp module) {
  return *module.getOps<FuncOp>().begin();
}

void runPasses(mlir::ModuleOp module, llvm::function_ref<void(mlir::OpPassManager &)> build) {
  mlir::PassManager passes(module.getContext());
  build(passes);
  if (const ErrorCollector errors(module.getContext()); llvm::failed(passes.run(module)))
    throw Error("the model does not compile, so it has no layers to compare:\n  {}",
                fmt::join(errors.withNodeNames(), "\n  "));
}

/// Lowers a copy of the layers, and finds the name of the op that finishes each.
llvm::DenseMap<mlir::Operation *, std::string> findLastOps(mlir::ModuleOp layers) {
  // The lowering hands a layer's location on to every op that it makes of it.
  for (mlir::Operation &layer : functionOf(layers).front())
    layer.setLoc(mlir::OpaqueLoc::get(&layer, layer.getLoc()));
  const mlir::OwningOpRef<mlir::ModuleOp> lowered = layers.clone();
  runPasses(*lowered, [](mlir::OpPassManager &passes) {
    passes.addNestedPass<FuncOp>(nn::createLowerToDdPass());
  });

  const ops::OpList list = dd::exportOpList(*lowered);
  auto exported = list.ops.begin();
  llvm::DenseMap<mlir::Operation *, std::string> names;
  for (mlir::Operation &op : functionOf(*lowered).front().without_terminator()) {
    if (llvm::isa<dd::ConstantOp>(op))
      continue;
    const std::string &name = exported++->name;
    // A conversion is work for the layers that read it.
    if (!llvm::isa<dd::ConvertOp>(op))
      names[mlir::OpaqueLoc::getUnderlyingLocationOrNull<mlir::Operation *>(op.getLoc())] = name;
  }
  return names;
}

} // namespace

struct ExactLayers::Ir {
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
  llvm::DenseMap<mlir::Operation *, size_t> layerOf;
  nn::Tape tape;

  void show(mlir::Operation *op, const Floats &values, const Visitor &visit) const {
    if (!layerOf.contains(op))
      return;
    const Floats ordered = values.rowMajor();
    visit(layerOf.at(op), {ordered.data(), ordered.data() + ordered.size()});
  }
};

ExactLayers::ExactLayers(const std::filesystem::path &model, const Shape &inputShape,
                         const ops::OpList &list)
    : ir_(std::make_unique<Ir>()) {
  ir_->module = importer::importModel(importer::readOnnxModel(model), inputShape, ir_->context);
  runPasses(*ir_->module, nn::buildLayerPipeline);
  const auto lastOps = findLastOps(*ir_->module);
  for (mlir::Operation &op : functionOf(*ir_->module).front().without_terminator()) {
    if (!lastOps.contains(&op))
      continue;
    ir_->layerOf[&op] = layers_.size();
    layers_.push_back(
        {nodeNames(op.getLoc()), kindOf(&op).str(), lastOps.at(&op), nn::shapeOf(op.getResult(0))});
    const auto compiled = std::ranges::find(list.ops, lastOps.at(&op), &ops::Op::name);
    if (compiled != list.ops.end() && list.tensors[compiled->output].type.isSplit &&
        list.tensors[compiled->output].type.dtype == ops::DType::Bf16)
      op.setAttr(nn::kSplitResult, mlir::UnitAttr::get(&ir_->context));
  }
  runPasses(*ir_->module, [](mlir::OpPassManager &passes) {
    passes.addNestedPass<FuncOp>(nn::createCenterKeysPass());
  });
}

ExactLayers::~ExactLayers() = default;

std::vector<float> ExactLayers::evaluate(std::vector<float> input, int threads,
                                         const Visitor &visit, const Progress &progress) {
  FuncOp function = functionOf(*ir_->module);
  const Shape shape = nn::shapeOf(function.getArgument(0));
  if (std::ssize(input) != elementCount(shape))
    throw Error("an input of shape {} cannot hold {} values", shape, input.size());
  ThreadPool pool(threads);
  const Floats values(shape, std::move(input));
  ir_->tape.record(function.getArgument(0), values);
  const auto observe = [&](mlir::Operation *op, const Floats &result) {
    ir_->tape.record(op->getResult(0), result);
    ir_->show(op, result, visit);
  };
  return nn::evaluate(function, values, pool, progress, observe).toVector();
}

void ExactLayers::propagateBack(std::vector<float> weights, int threads, const Visitor &visit,
                                const Progress &progress) const {
  FuncOp function = functionOf(*ir_->module);
  ThreadPool pool(threads);
  ir_->tape.propagateBack(
      function, {nn::shapeOf(function.front().getTerminator()->getOperand(0)), std::move(weights)},
      pool, progress,
      [&](mlir::Operation *op, const Floats &gradient) { ir_->show(op, gradient, visit); });
}

} // namespace npuvae::compiler
