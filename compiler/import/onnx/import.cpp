#include "compiler/import/onnx/import.h"

#include "compiler/import/onnx/node.h"
#include "support/limits.h"

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::importer {
namespace {

/// When one of these is refused, its output is still known to be shaped like its input.
bool keepsShape(llvm::StringRef type) {
  constexpr llvm::StringLiteral kTypes =
      "Abs BatchNormalization Cast Ceil Celu Clip Cos Erf Exp Floor Gelu HardSigmoid "
      "LayerNormalization Log LogSoftmax Mish PRelu Round Selu Sign Sin Softplus Softsign";
  return llvm::is_contained(llvm::split(kTypes, ' '), type) ||
         findRow(ops::kPointwiseTable, &ops::PointwiseRow::onnxType, type);
}

void checkInputShape(const OnnxModel &model, const Shape &shape) {
  if (llvm::any_of(shape, [](int64_t extent) { return extent <= 0; }))
    throw Error("the input shape must have positive extents, but is {}", shape);
  if (llvm::any_of(shape, [](int64_t extent) { return extent > limits::kInputExtent; }))
    throw Error("the input's shape is {}, and the limit for an axis is {}; choose a smaller size",
                describeShape(shape), limits::kInputExtent);
  checkExtents(shape);
  const auto fits = [](int64_t declared, int64_t given) {
    return declared == OnnxModel::kDynamic || declared == given;
  };
  if (model.inputShape && !std::ranges::equal(*model.inputShape, shape, fits))
    throw Error("the model's input '{}' has shape {}, not {}", model.inputName,
                describeShape(*model.inputShape), describeShape(shape));
}

/// Exporters cast, transpose and reshape a weight a few times at most.
constexpr int64_t kFoldsPerWeight = 8;

constexpr auto kHeldElements = [](const auto &tensor) -> int64_t {
  if constexpr (requires { tensor.isFilled(); })
    return tensor.isFilled() ? 1 : tensor.size();
  return 0;
};

int64_t storedElements(const OnnxModel &model) {
  int64_t count = 0;
  for (const StoredTensor &tensor : llvm::make_second_range(model.initializers))
    count += std::visit(kHeldElements, tensor);
  for (const OnnxNode &node : model.nodes)
    for (const OnnxAttribute &attribute : llvm::make_second_range(node.attributes))
      if (const auto *tensor = std::get_if<StoredTensor>(&attribute))
        count += std::visit(kHeldElements, *tensor);
  return count;
}

class GraphImporter {
public:
  GraphImporter(const OnnxModel &model, mlir::func::FuncOp function)
      : model_(model), function_(function),
        builder_(mlir::OpBuilder::atBlockEnd(function.addEntryBlock())) {
    addArithmeticImporters(importers_);
    addAttentionImporters(importers_);
    addConvImporters(importers_);
    addImageImporters(importers_);
    addNormalizationImporters(importers_);
    addShapeImporters(importers_);
  }

  void run() {
    mlir::BlockArgument input = function_.getArgument(0);
    input.setLoc(named(model_.inputName));
    tensors_.emplace(model_.inputName, mlir::Value(input));
    int64_t foldable = limits::kConstantElements + kFoldsPerWeight * storedElements(model_);
    for (const OnnxNode &node : model_.nodes) {
      importNode(node);
      foldable -= foldedElements(node);
      if (foldable < 0)
        throw Error("by node '{}', the model computes far more constants than it stores; fold them "
                    "before exporting it",
                    node.name);
    }

    if (!tensors_.contains(model_.outputName))
      throw Error("no node writes the model's output '{}'", model_.outputName);
    const mlir::Location location = named(model_.outputName);
    llvm::SmallVector<mlir::Value> results;
    if (const std::optional<Tensor> &output = tensors_[model_.outputName])
      results.push_back(TensorBuilder(builder_, location).uncheckedValue(*output));
    mlir::func::ReturnOp::create(builder_, location, results);
    function_.setType(builder_.getFunctionType(input.getType(), mlir::ValueRange(results)));
  }

private:
  mlir::Location named(const std::string &name) {
    return mlir::NameLoc::get(builder_.getStringAttr(name));
  }

  void importNode(const OnnxNode &onnxNode) {
    const auto import = importers_.lookup(onnxNode.type);
    if (!import)
      return refuse(onnxNode, "this op is not supported");
    try {
      Node node(onnxNode, model_, tensors_, builder_, named(onnxNode.name));
      import(node);
      node.checkNothingIgnored();
    } catch (const UnknownInput &) {
      forgetOutputs(onnxNode);
    } catch (const Error &refusal) {
      refuse(onnxNode, refusal.what());
    }
  }

  int64_t foldedElements(const OnnxNode &node) {
    int64_t count = 0;
    for (const std::string &name : node.outputs)
      if (const auto entry = tensors_.find(name); entry != tensors_.end())
        if (const std::optional<Tensor> &tensor = entry->second)
          count += std::visit(kHeldElements, *tensor);
    return count;
  }

  void forgetOutputs(const OnnxNode &node) {
    for (const std::string &output : node.outputs)
      tensors_.insert_or_assign(output, std::nullopt);
  }

  /// Null unless the tensor is known to be an activation.
  mlir::Value activation(const std::string &name) const {
    const auto entry = tensors_.find(name);
    const std::optional<Tensor> tensor = entry == tensors_.end() ? std::nullopt : entry->second;
    return tensor && isActivation(*tensor) ? std::get<mlir::Value>(*tensor) : nullptr;
  }

  void refuse(const OnnxNode &node, std::string_view reason) {
    llvm::SmallVector<mlir::Value> inputs;
    for (const std::string &name : node.inputs)
      if (const mlir::Value input = activation(name))
        inputs.push_back(input);
    const bool hasResult = keepsShape(node.type) && !inputs.empty() && activation(node.inputs[0]);
    auto standIn = nn::UnsupportedOp::create(builder_, named(node.name),
                                             hasResult ? inputs[0].getType() : nullptr, inputs,
                                             fmt::format("{}: {}", node.type, reason));
    forgetOutputs(node);
    if (hasResult)
      tensors_[node.outputs[0]] = mlir::Value(standIn.getResult());
  }

  const OnnxModel &model_;
  mlir::func::FuncOp function_;
  mlir::OpBuilder builder_;
  NodeImporters importers_;
  Tensors tensors_;
};

} // namespace

std::string describeShape(const Shape &shape) {
  const auto extents = llvm::map_to_vector(shape, [](int64_t extent) {
    return extent == OnnxModel::kDynamic ? "?" : std::to_string(extent);
  });
  return fmt::format("{}", fmt::join(extents, "x"));
}

mlir::OwningOpRef<mlir::ModuleOp> importModel(const OnnxModel &model, const Shape &inputShape,
                                              mlir::MLIRContext &context) {
  checkInputShape(model, inputShape);
  context.loadDialect<nn::NnDialect, mlir::func::FuncDialect>();
  mlir::OpBuilder builder(&context);
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder.getUnknownLoc());
  builder.setInsertionPointToEnd(module->getBody());
  const auto type = builder.getFunctionType(nn::tensorType(&context, inputShape), {});
  GraphImporter(model, mlir::func::FuncOp::create(builder, module->getLoc(), "decoder", type))
      .run();
  return module;
}

} // namespace npuvae::importer
