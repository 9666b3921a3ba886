#pragma once

#include "compiler/import/onnx/tensor_builder.h"

#include <llvm/ADT/StringMap.h>

#include <set>

namespace npuvae::importer {

/// What the importer knows of each tensor so far, by name. An empty entry is the output of a node
/// that could not be imported.
using Tensors = std::map<std::string, std::optional<Tensor>>;

/// Thrown when a node reads such an output, and so cannot be looked at any further.
struct UnknownInput : std::exception {};

/// One ONNX node, as the function that imports it sees it. That function refuses the node by
/// throwing an Error. It reads the attributes before the inputs, so that they are judged even
/// when an input is unknown. An attribute or input that it never reads also refuses the node.
class Node : public TensorBuilder {
public:
  Node(const OnnxNode &node, const OnnxModel &model, Tensors &tensors, mlir::OpBuilder &builder,
       mlir::Location location)
      : TensorBuilder(builder, location), node_(node), model_(model), tensors_(tensors) {}

  const std::string &type() const { return node_.type; }
  const std::string &outputName() const { return node_.outputs.front(); }
  int64_t opset() const { return model_.opset; }

  /// T is one of OnnxAttribute's types.
  template <typename T>
  std::optional<T> findAttribute(const std::string &name) {
    const auto entry = node_.attributes.find(name);
    if (entry == node_.attributes.end())
      return std::nullopt;
    if (!std::holds_alternative<T>(entry->second))
      throw Error("attribute '{}' has the wrong type", name);
    readAttributes_.insert(name);
    return std::get<T>(entry->second);
  }

  template <typename T>
  T attribute(const std::string &name) {
    if (std::optional<T> value = findAttribute<T>(name))
      return std::move(*value);
    throw Error("attribute '{}' is missing", name);
  }

  int64_t integer(const std::string &name, int64_t otherwise);
  float real(const std::string &name, float otherwise);
  std::string text(const std::string &name, const std::string &otherwise);

  /// Refuses the node if it gives an integer attribute any other value.
  void requireInteger(const std::string &name, int64_t supported);

  /// For attributes and inputs that have no effect on the cases that are imported.
  void dismissAttributes(std::initializer_list<std::string> names);
  void dismissInput(size_t index);

  size_t inputCount() const { return node_.inputs.size(); }
  size_t outputCount() const { return node_.outputs.size(); }
  bool hasInput(size_t index) const;
  Tensor input(size_t index);
  /// For an op that takes one input or more.
  std::vector<Tensor> inputs();

  /// Inputs that must be known at compile time.
  Floats floatsInput(size_t index);
  Integers integersInput(size_t index);
  float scalarInput(size_t index);
  /// An absent input is an empty list.
  Shape listInput(size_t index);
  /// A list that was an attribute in older opsets, and is an input in newer ones.
  std::optional<Shape> findList(const std::string &name, size_t index);
  /// Null unless the input is a stored tensor of narrow integers.
  const Quantized *quantizedInput(size_t index);

  void setOutput(Tensor tensor, size_t index = 0);

  /// Throws if the node has an attribute, input or output that has not been dealt with.
  void checkNothingIgnored() const;

private:
  const OnnxNode &node_;
  const OnnxModel &model_;
  Tensors &tensors_;
  std::set<std::string> readAttributes_;
  std::set<size_t> readInputs_;
};

/// Throws for data that could not be read.
Tensor toTensor(const StoredTensor &stored);

/// The function that imports each op type.
using NodeImporters = llvm::StringMap<void (*)(Node &)>;

void addArithmeticImporters(NodeImporters &importers);
void addAttentionImporters(NodeImporters &importers);
void addConvImporters(NodeImporters &importers);
void addEinsumImporters(NodeImporters &importers);
void addImageImporters(NodeImporters &importers);
void addIndexImporters(NodeImporters &importers);
void addNormalizationImporters(NodeImporters &importers);
void addQuantizationImporters(NodeImporters &importers);
void addResizeImporters(NodeImporters &importers);
void addSamplingImporters(NodeImporters &importers);
void addShapeImporters(NodeImporters &importers);

} // namespace npuvae::importer
