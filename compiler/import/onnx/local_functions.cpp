#include "compiler/import/onnx/local_functions.h"

#include "support/error.h"
#include "support/limits.h"

#include <llvm/ADT/STLExtras.h>
#include <onnx/onnx_pb.h>

#include <climits>
#include <map>
#include <set>

namespace npuvae::importer {
namespace {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// These fields are newer than some of the ONNX libraries that this builds with.
constexpr int kOverloadOfNode = 8, kDefaultsOfFunction = 11, kOverloadOfFunction = 13;

/// The bytes of each entry of a field of strings or messages, whether or not the library knows it.
std::vector<std::string> entriesOf(const google::protobuf::Message &message, int number) {
  google::protobuf::UnknownFieldSet fields;
  std::vector<std::string> entries;
  if (fields.ParseFromString(message.SerializeAsString()))
    for (int index = 0; index < fields.field_count(); ++index)
      if (const auto &field = fields.field(index);
          field.number() == number &&
          field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
        entries.emplace_back(field.length_delimited());
  return entries;
}

std::string overloadOf(const google::protobuf::Message &message, int number) {
  const std::vector<std::string> entries = entriesOf(message, number);
  return entries.empty() ? "" : entries.back();
}

class Inliner {
public:
  explicit Inliner(const onnx::ModelProto &model) {
    for (const onnx::FunctionProto &function : model.functions())
      functions_[{function.domain(), function.name()}][overloadOf(function, kOverloadOfFunction)] =
          &function;
    const onnx::GraphProto &graph = model.graph();
    for (const onnx::NodeProto &node : graph.node())
      tensorNames_.insert(node.output().begin(), node.output().end());
    for (const onnx::ValueInfoProto &input : graph.input())
      tensorNames_.insert(input.name());
    for (const onnx::TensorProto &tensor : graph.initializer())
      tensorNames_.insert(tensor.name());
  }

  void add(onnx::NodeProto node, int depth) {
    constexpr int kMaxDepth = 64;
    if (++count_ > limits::kNodes || depth > kMaxDepth)
      throw Error(
          "its functions expand to more than {} nodes, or call each other more than {} deep",
          limits::kNodes, kMaxDepth);
    const onnx::FunctionProto *function = calledBy(node);
    if (!function)
      return nodes.Add(std::move(node));
    if (node.input_size() > function->input_size() || node.output_size() > function->output_size())
      throw Error("'{}' calls {} with more inputs or outputs than it has", node.name(),
                  function->name());
    expand(node, *function, depth);
  }

  NodeProtos nodes;

private:
  const onnx::FunctionProto *calledBy(const onnx::NodeProto &node) const {
    const auto overloads = functions_.find({node.domain(), node.op_type()});
    if (overloads == functions_.end())
      return nullptr;
    const auto found = overloads->second.find(overloadOf(node, kOverloadOfNode));
    return found == overloads->second.end() ? nullptr : found->second;
  }

  std::string freshName(const std::string &wanted) {
    std::string name = wanted;
    while (!tensorNames_.insert(name).second)
      name = fmt::format("{}_{}", wanted, ++renamed_);
    return name;
  }

  static std::map<std::string, onnx::AttributeProto>
  attributesOf(const onnx::NodeProto &call, const onnx::FunctionProto &function) {
    std::map<std::string, onnx::AttributeProto> attributes;
    for (const std::string &bytes : entriesOf(function, kDefaultsOfFunction))
      if (onnx::AttributeProto fallback; fallback.ParseFromString(bytes))
        attributes[fallback.name()] = fallback;
    for (const onnx::AttributeProto &given : call.attribute())
      attributes[given.name()] = given;
    return attributes;
  }

  /// Every call copies its function's constants, so a small file could ask for any memory.
  void countCopyOf(const google::protobuf::Message &message) {
    copiedBytes_ += message.ByteSizeLong();
    if (copiedBytes_ > INT_MAX)
      throw Error("its functions expand to more than the 2 GiB of an ONNX file");
  }

  void expand(const onnx::NodeProto &call, const onnx::FunctionProto &function, int depth) {
    const std::string scope =
        (call.name().empty() && call.output_size() > 0 ? call.output(0) : call.name()) + "/";
    countCopyOf(function);
    const auto attributes = attributesOf(call, function);
    std::map<std::string, std::string> names = {{"", ""}};
    for (int index = 0; index < function.input_size(); ++index)
      names[function.input(index)] = index < call.input_size() ? call.input(index) : "";
    for (const auto [formal, actual] : llvm::zip(function.output(), call.output())) {
      // An output may be an input, or another output.
      if (!actual.empty() && !names.try_emplace(formal, actual).second) {
        onnx::NodeProto copy;
        copy.set_op_type("Identity");
        copy.add_input(names[formal]);
        copy.add_output(actual);
        add(std::move(copy), depth + 1);
      }
    }

    for (const onnx::NodeProto &original : function.node()) {
      onnx::NodeProto node = original;
      node.set_name(scope +
                    (node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name()));
      for (auto *tensors : {node.mutable_input(), node.mutable_output()}) {
        for (std::string &name : *tensors) {
          if (!names.contains(name))
            names[name] = freshName(scope + name);
          name = names[name];
        }
      }
      node.clear_attribute();
      for (const onnx::AttributeProto &attribute : original.attribute()) {
        if (attribute.ref_attr_name().empty()) {
          *node.add_attribute() = attribute;
        } else if (const auto bound = attributes.find(attribute.ref_attr_name());
                   bound != attributes.end()) {
          (*node.add_attribute() = bound->second).set_name(attribute.name());
        }
      }
      countCopyOf(node);
      add(std::move(node), depth + 1);
    }
  }

  /// By domain and name, then by overload.
  std::map<std::pair<std::string, std::string>, std::map<std::string, const onnx::FunctionProto *>>
      functions_;
  std::set<std::string> tensorNames_;
  int64_t count_ = 0;
  int64_t renamed_ = 0;
  size_t copiedBytes_ = 0;
};

} // namespace

void inlineLocalFunctions(onnx::ModelProto &model) {
  if (model.functions().empty())
    return;
  Inliner inliner(model);
  NodeProtos &nodes = *model.mutable_graph()->mutable_node();
  for (onnx::NodeProto &node : nodes)
    inliner.add(std::move(node), 0);
  nodes.Swap(&inliner.nodes);
}

} // namespace npuvae::importer
