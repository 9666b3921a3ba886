#include "compiler/import/onnx/node.h"

#include "support/limits.h"
#include "support/overloaded.h"

#include <fmt/ranges.h>

namespace npuvae::importer {

Tensor toTensor(const StoredTensor &stored) {
  return std::visit(
      Overloaded{[](const Unreadable &data) -> Tensor { throw Error("{}", data.reason); },
                 [](const Quantized &data) -> Tensor { refuseElementType(data.dataType); },
                 [](const auto &array) -> Tensor { return array; }},
      stored);
}

int64_t Node::integer(const std::string &name, int64_t otherwise) {
  return findAttribute<int64_t>(name).value_or(otherwise);
}

float Node::real(const std::string &name, float otherwise) {
  return findAttribute<float>(name).value_or(otherwise);
}

std::string Node::text(const std::string &name, const std::string &otherwise) {
  return findAttribute<std::string>(name).value_or(otherwise);
}

void Node::requireInteger(const std::string &name, int64_t supported) {
  if (const int64_t value = integer(name, supported); value != supported)
    throw Error("{} must be {}, but is {}", name, supported, value);
}

void Node::dismissAttributes(std::initializer_list<std::string> names) {
  readAttributes_.insert(names);
}

void Node::dismissInput(size_t index) {
  readInputs_.insert(index);
}

bool Node::hasInput(size_t index) const {
  return index < inputCount() && !node_.inputs[index].empty();
}

Tensor Node::input(size_t index) {
  if (!hasInput(index))
    throw Error("input {} is missing", index);
  readInputs_.insert(index);
  const std::string &name = node_.inputs[index];
  if (const auto entry = tensors_.find(name); entry != tensors_.end()) {
    if (const std::optional<Tensor> &tensor = entry->second)
      return *tensor;
    throw UnknownInput();
  }
  if (!model_.initializers.contains(name))
    throw Error("it reads '{}', which no earlier node writes; the graph has a cycle or a gap",
                name);
  return toTensor(model_.initializers.at(name));
}

std::vector<Tensor> Node::inputs() {
  std::vector<Tensor> all = {input(0)};
  for (size_t index = 1; index < inputCount(); ++index)
    all.push_back(input(index));
  return all;
}

Floats Node::floatsInput(size_t index) {
  const Tensor tensor = input(index);
  if (!std::holds_alternative<Floats>(tensor))
    throw Error("input '{}' must be a floating-point constant", node_.inputs[index]);
  checkHoldable(shapeOf(tensor));
  return std::get<Floats>(tensor);
}

Integers Node::integersInput(size_t index) {
  const Tensor tensor = input(index);
  if (!std::holds_alternative<Integers>(tensor))
    throw Error("input '{}' must be an integer constant", node_.inputs[index]);
  if (std::get<Integers>(tensor).size() > limits::kListElements)
    throw Error("input '{}' lists more than {} integers", node_.inputs[index],
                limits::kListElements);
  return std::get<Integers>(tensor);
}

float Node::scalarInput(size_t index) {
  const Floats values = floatsInput(index);
  if (values.size() != 1)
    throw Error("input '{}' must be one number, but has shape {}", node_.inputs[index],
                values.shape());
  return values.front();
}

Shape Node::listInput(size_t index) {
  return hasInput(index) ? integersInput(index).toVector() : Shape();
}

std::optional<Shape> Node::findList(const std::string &name, size_t index) {
  if (std::optional<Shape> list = findAttribute<Shape>(name))
    return list;
  return hasInput(index) ? std::optional(listInput(index)) : std::nullopt;
}

const Quantized *Node::quantizedInput(size_t index) {
  const auto stored =
      hasInput(index) ? model_.initializers.find(node_.inputs[index]) : model_.initializers.end();
  if (stored == model_.initializers.end() || !std::holds_alternative<Quantized>(stored->second))
    return nullptr;
  readInputs_.insert(index);
  return &std::get<Quantized>(stored->second);
}

void Node::setOutput(Tensor tensor, size_t index) {
  if (index < outputCount())
    tensors_.insert_or_assign(node_.outputs[index], std::move(tensor));
}

void Node::checkNothingIgnored() const {
  for (const std::string &name : llvm::make_first_range(node_.attributes))
    if (!readAttributes_.contains(name))
      throw Error("attribute '{}' is not supported", name);
  for (const auto [index, name] : llvm::enumerate(node_.inputs))
    if (!name.empty() && !readInputs_.contains(index))
      throw Error("input {} ('{}') is not supported", index, name);
  for (const auto [index, name] : llvm::enumerate(node_.outputs))
    if (!name.empty() && !tensors_.contains(name))
      throw Error("output {} ('{}') is not supported", index, name);
}

} // namespace npuvae::importer
