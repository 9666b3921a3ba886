#include "compiler/import/onnx/import.h"

#include "compiler/dialect/nn/ports.h"
#include "compiler/import/imported_model.h"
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

/// These move their first input's elements about, whatever their type.
bool keepsElements(llvm::StringRef type) {
  return llvm::is_contained(
      llvm::split(
          "Flatten Gather GatherND Identity Reshape Slice Split Squeeze Transpose Unsqueeze", ' '),
      type);
}

bool readsNoValues(llvm::StringRef type) {
  return type == "Shape" || type == "Size";
}

bool onlyFolds(llvm::StringRef type) {
  return type == "Equal" || type == "Floor" || type == "Range" || type == "Where";
}

void checkInputShape(const OnnxInput &input, const Shape &shape) {
  if (llvm::any_of(shape, [](int64_t extent) { return extent <= 0; }))
    throw Error("the input shape must have positive extents, but is {}", shape);
  if (llvm::any_of(shape, [](int64_t extent) { return extent > limits::kInputExtent; }))
    throw Error("the input's shape is {}, and the limit for an axis is {}; choose a smaller size",
                describeShape(shape), limits::kInputExtent);
  checkExtents(shape);
  const auto fits = [](int64_t declared, int64_t given) {
    return declared == OnnxModel::kDynamic || declared == given;
  };
  if (input.shape && !std::ranges::equal(*input.shape, shape, fits))
    throw Error("the model's input '{}' has shape {}, not {}; give an input of that shape, or "
                "export the model again with dynamic axes",
                input.name, describeShape(*input.shape), describeShape(shape));
}

/// Exporters cast, transpose and reshape a weight a few times at most.
constexpr int64_t kFoldsPerWeight = 8;

constexpr auto kHeldElements = [](const auto &tensor) -> int64_t {
  if constexpr (requires { tensor.isFilled(); })
    return tensor.isFilled() ? 1 : tensor.size();
  else if constexpr (requires { tensor.values; })
    return tensor.values.size();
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
    addEinsumImporters(importers_);
    addImageImporters(importers_);
    addIndexImporters(importers_);
    addNormalizationImporters(importers_);
    addQuantizationImporters(importers_);
    addResizeImporters(importers_);
    addSamplingImporters(importers_);
    addShapeImporters(importers_);
  }

  void run() {
    for (auto [input, argument] : llvm::zip_equal(model_.inputs, function_.getArguments())) {
      argument.setLoc(named(input.name));
      tensors_.emplace(input.name, mlir::Value(argument));
      fromInputs_.insert(input.name);
      if (input.isUint8)
        uint8Tensors_.insert(input.name);
      function_.setArgAttrs(argument.getArgNumber(), portAttributes(input.name));
    }
    int64_t foldable = limits::kConstantElements + kFoldsPerWeight * storedElements(model_);
    for (const OnnxNode &node : model_.nodes) {
      importNode(node);
      foldable -= foldedElements(node);
      if (foldable < 0)
        throw Error("by node '{}', the model computes far more constants than it stores; fold them "
                    "before exporting it",
                    node.name);
    }

    llvm::SmallVector<mlir::Value> results;
    llvm::SmallVector<mlir::DictionaryAttr> attributes;
    for (const std::string &name : model_.outputs) {
      if (!tensors_.contains(name))
        throw Error("no node writes the model's output '{}'", name);
      if (const std::optional<Tensor> &output = tensors_[name]) {
        results.push_back(TensorBuilder(builder_, named(name)).uncheckedValue(*output));
        attributes.push_back(portAttributes(name));
      }
    }
    mlir::func::ReturnOp::create(builder_, named(model_.outputs.front()), results);
    function_.setType(
        builder_.getFunctionType(function_.getArgumentTypes(), mlir::ValueRange(results)));
    function_.setAllResultAttrs(attributes);
    if (unjudgedNodes_ > 0)
      function_->getParentOp()->setAttr(kUnjudgedNodes, builder_.getI64IntegerAttr(unjudgedNodes_));
  }

private:
  mlir::DictionaryAttr portAttributes(const std::string &name) {
    mlir::NamedAttrList attributes;
    attributes.set(nn::kPortName, builder_.getStringAttr(name));
    if (uint8Tensors_.contains(name))
      attributes.set(nn::kUint8Port, builder_.getUnitAttr());
    return attributes.getDictionary(builder_.getContext());
  }

  /// Activations are fp32 here, so uint8 arithmetic would not wrap around as it should.
  void followUint8(const OnnxNode &node) {
    const auto *mode = node.attributeIf<std::string>("mode");
    const bool moves =
        keepsElements(node.type) || (node.type == "Resize" && (!mode || *mode == "nearest"));
    const bool joinsBytes = node.type == "Concat" && !node.inputs.empty() &&
                            llvm::all_of(node.inputs, [&](const std::string &name) {
                              return uint8Tensors_.contains(name);
                            });
    if (joinsBytes)
      return uint8Tensors_.insert(node.outputs.begin(), node.outputs.end());
    for (const auto [index, name] : llvm::enumerate(node.inputs)) {
      const bool casts =
          node.type == "Cast" || node.type == "CastLike" || node.type.ends_with("DequantizeLinear");
      if (uint8Tensors_.contains(name) &&
          (index != 0 || !(readsNoValues(node.type) || casts || moves)))
        throw Error("'{}' holds uint8, which must be cast to floating point first", name);
    }
    const auto *type = node.attributeIf<int64_t>("to");
    if ((node.type == "Cast" && type && *type == kUint8DataType) ||
        (moves && !node.inputs.empty() && uint8Tensors_.contains(node.inputs[0])))
      uint8Tensors_.insert(node.outputs.begin(), node.outputs.end());
  }

  mlir::Location named(const std::string &name) {
    return mlir::NameLoc::get(builder_.getStringAttr(name));
  }

  void importNode(const OnnxNode &onnxNode) {
    const bool readsActivation = !readsNoValues(onnxNode.type) &&
                                 llvm::any_of(onnxNode.inputs, [&](const std::string &name) {
                                   return fromInputs_.contains(name);
                                 });
    // The other input of a CastLike gives only a type.
    if (readsActivation &&
        (onnxNode.type != "CastLike" || fromInputs_.contains(onnxNode.inputs[0])))
      for (const std::string &output : onnxNode.outputs)
        if (!output.empty())
          fromInputs_.insert(output);
    if (readsActivation && onlyFolds(onnxNode.type))
      return refuse(onnxNode, kOnlyOnConstants);
    const auto import = importers_.lookup(onnxNode.type);
    if (!import)
      return refuse(onnxNode, "this op is not supported");
    try {
      Node node(onnxNode, model_, tensors_, builder_, named(onnxNode.name));
      followUint8(onnxNode);
      import(node);
      node.checkNothingIgnored();
      if (const mlir::Value levels = activation(node.outputName());
          onnxNode.type.ends_with("QuantizeLinear") && levels &&
          levels.getDefiningOp<nn::ToUint8Op>())
        uint8Tensors_.insert(node.outputName());
    } catch (const UnknownInput &) {
      ++unjudgedNodes_;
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
          count += std::visit(kHeldElements, *tensor) + listedIndices(activation(name));
    return count;
  }

  /// The passes list the indices of these one by one, which costs as much as a constant.
  static int64_t listedIndices(mlir::Value value) {
    mlir::Operation *op = value ? value.getDefiningOp() : nullptr;
    if (!llvm::isa_and_present<nn::GatherOp, nn::ConcatOp>(op))
      return 0;
    const int64_t axis = op->getAttrOfType<mlir::IntegerAttr>("axis").getInt();
    return std::min(nn::shapeOf(value)[axis], limits::kGatheredExtent);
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
    auto standIn = nn::UnsupportedOp::create(
        builder_, named(node.name), hasResult ? inputs[0].getType() : nullptr, inputs,
        builder_.getStringAttr(reason), builder_.getStringAttr(node.type));
    forgetOutputs(node);
    if (hasResult)
      tensors_[node.outputs[0]] = mlir::Value(standIn.getResult());
  }

  const OnnxModel &model_;
  mlir::func::FuncOp function_;
  mlir::OpBuilder builder_;
  NodeImporters importers_;
  Tensors tensors_;
  std::set<std::string> uint8Tensors_;
  /// The tensors that depend on an input's values, whether or not they could be imported.
  std::set<std::string> fromInputs_;
  int64_t unjudgedNodes_ = 0;
};

} // namespace

std::string describeShape(const Shape &shape) {
  const auto extents = llvm::map_to_vector(shape, [](int64_t extent) {
    return extent == OnnxModel::kDynamic ? "?" : std::to_string(extent);
  });
  return fmt::format("{}", fmt::join(extents, "x"));
}

mlir::OwningOpRef<mlir::ModuleOp> importModel(const OnnxModel &model,
                                              const std::vector<Shape> &inputShapes,
                                              mlir::MLIRContext &context) {
  llvm::SmallVector<mlir::Type> inputTypes;
  for (const auto [input, shape] : llvm::zip_equal(model.inputs, inputShapes)) {
    checkInputShape(input, shape);
    inputTypes.push_back(nn::tensorType(&context, shape));
  }
  mlir::OpBuilder builder(&context);
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder.getUnknownLoc());
  builder.setInsertionPointToEnd(module->getBody());
  const auto type = builder.getFunctionType(inputTypes, {});
  GraphImporter(model, mlir::func::FuncOp::create(builder, module->getLoc(), "decoder", type))
      .run();
  return module;
}

} // namespace npuvae::importer
