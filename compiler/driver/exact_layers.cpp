#include "compiler/driver/exact_layers.h"

#include "compiler/conversion/nn_to_dd/passes.h"
#include "compiler/dialect/dd/dd.h"
#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/nn/gradient.h"
#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/import/imported_model.h"
#include "compiler/support/diagnostics.h"
#include "support/error.h"

namespace npuvae::compiler {
namespace {

using mlir::func::FuncOp;

FuncOp functionOf(mlir::ModuleOp module) {
  return *module.getOps<FuncOp>().begin();
}

void runPasses(const importer::ImportedModel &model, mlir::ModuleOp module,
               llvm::function_ref<void(mlir::OpPassManager &)> build) {
  mlir::PassManager passes(module.getContext());
  build(passes);
  if (const ErrorCollector errors(module.getContext()); llvm::failed(passes.run(module)))
    model.refuse("the model does not compile, so it has no layers to compare", errors.refusals());
}

/// Lowers a copy of the layers, and finds the name of the op that finishes each.
llvm::DenseMap<mlir::Operation *, std::string> findLastOps(const importer::ImportedModel &model) {
  mlir::ModuleOp layers = *model.module;
  // The lowering hands a layer's location on to every op that it makes of it.
  for (mlir::Operation &layer : functionOf(layers).front())
    layer.setLoc(mlir::OpaqueLoc::get(&layer, layer.getLoc()));
  const mlir::OwningOpRef<mlir::ModuleOp> lowered = layers.clone();
  runPasses(model, *lowered, [](mlir::OpPassManager &passes) {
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

std::vector<Floats> shaped(const ExactLayers::Tensors &tensors, mlir::ValueRange ports) {
  std::vector<Floats> arrays;
  for (const auto [values, port] : llvm::zip(tensors, ports))
    if (std::ssize(values) == elementCount(nn::shapeOf(port)))
      arrays.emplace_back(nn::shapeOf(port), values);
  if (arrays.size() != ports.size() || arrays.size() != tensors.size())
    throw Error("the model's inputs and outputs are not those of its bundle");
  return arrays;
}

} // namespace

struct ExactLayers::Ir {
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  importer::ImportedModel model;
  llvm::DenseMap<mlir::Operation *, size_t> layerOf;
  nn::Tape tape;

  void show(mlir::Operation *op, const Floats &values, const Visitor &visit) const {
    if (!layerOf.contains(op))
      return;
    const Floats ordered = values.rowMajor();
    visit(layerOf.at(op), {ordered.data(), ordered.data() + ordered.size()});
  }
};

ExactLayers::ExactLayers(const importer::ModelSource &source, const std::vector<Shape> &inputShapes,
                         const ops::OpList &list)
    : ir_(std::make_unique<Ir>()) {
  ir_->model =
      importer::ImportedModel::from(source, importer::ShapeRequest::of(inputShapes), ir_->context);
  runPasses(ir_->model, *ir_->model.module, nn::buildLayerPipeline);
  const auto lastOps = findLastOps(ir_->model);
  for (mlir::Operation &op : ir_->model.function().front().without_terminator()) {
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
  runPasses(ir_->model, *ir_->model.module, [](mlir::OpPassManager &passes) {
    passes.addNestedPass<FuncOp>(nn::createCenterKeysPass());
  });
}

ExactLayers::~ExactLayers() = default;

ExactLayers::Tensors ExactLayers::evaluate(const Tensors &inputs, int threads, const Visitor &visit,
                                           const Progress &progress) {
  FuncOp function = ir_->model.function();
  ThreadPool pool(threads);
  const std::vector<Floats> values = shaped(inputs, function.getArguments());
  for (const auto [argument, input] : llvm::zip_equal(function.getArguments(), values))
    ir_->tape.record(argument, input);
  const auto observe = [&](mlir::Operation *op, const Floats &result) {
    ir_->tape.record(op->getResult(0), result);
    ir_->show(op, result, visit);
  };
  Tensors outputs;
  for (const Floats &output : nn::evaluate(function, values, pool, progress, observe))
    outputs.push_back(output.toVector());
  return outputs;
}

void ExactLayers::propagateBack(const Tensors &weights, int threads, const Visitor &visit,
                                const Progress &progress) const {
  FuncOp function = ir_->model.function();
  ThreadPool pool(threads);
  ir_->tape.propagateBack(
      function, shaped(weights, function.front().getTerminator()->getOperands()), pool, progress,
      [&](mlir::Operation *op, const Floats &gradient) { ir_->show(op, gradient, visit); });
}

} // namespace npuvae::compiler
