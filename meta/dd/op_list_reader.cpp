#include "meta/dd/op_list_meta.h"
#include "meta/dd/op_spelling.h"
#include "meta/dd/random_weights.h"
#include "ops/op_rules.h"
#include "support/error_context.h"
#include "support/limits.h"

#include <fmt/ranges.h>

#include <functional>

namespace npuvae::meta {
namespace {

/// `isFactor` tells an op's first constant, which multiplies, from its second, which is added.
using ConstantSource =
    std::function<Bytes(const ops::TensorType &type, const TensorEntry &entry, bool isFactor)>;

ops::TensorType parseType(const TensorEntry &entry, bool transposed) {
  ops::TensorType type = parseDType(entry.dtype);
  if (transposed && type.dtype == ops::DType::Bfp16)
    type.dtype = ops::DType::Bfp16Transposed;
  type.shape = entry.shape;
  return type;
}

std::vector<std::string> portsIn(const Subgraph &graph, const std::string &buffer) {
  std::vector<std::string> names = graph.tensorsIn(buffer);
  if (names.empty() || std::ssize(names) > limits::kPorts)
    throw Error("the buffer \"{}\" holds {} tensors, and a decoder has 1 to {}", buffer,
                names.size(), limits::kPorts);
  return names;
}

class Reader {
public:
  explicit Reader(ConstantSource source) : source_(std::move(source)) {}

  ops::OpList read(const DdMeta &meta) {
    for (const Subgraph &graph : meta)
      addSubgraph(graph);
    ops::validate(list_);
    return std::move(list_);
  }

private:
  void addSubgraph(const Subgraph &graph) {
    const bool isFirst = list_.tensors.empty();
    activations_.clear();
    for (const std::string &name : portsIn(graph, "in"))
      activations_[name] = isFirst ? list_.inputs.emplace_back(addTensor(graph, name, false))
                                   : handedOn(graph, name);
    for (const ops::TensorId id : list_.outputs)
      if (!activations_.contains(list_.tensors[id].name))
        refuseStart(graph, id);
    constants_.clear();
    for (const OpEntry &entry : graph.ops)
      within(fmt::format("op \"{}\"", entry.name), [&] { addOp(graph, entry); });
    list_.outputs.clear();
    for (const std::string &name : portsIn(graph, "out"))
      list_.outputs.push_back(activation(name));
  }

  /// The output of the previous subgraph that is this input of `graph`.
  ops::TensorId handedOn(const Subgraph &graph, const std::string &name) const {
    for (const ops::TensorId id : list_.outputs)
      if (list_.tensors[id].name == name &&
          list_.tensors[id].type == parseType(graph.tensors.at(name), false))
        return id;
    refuseStart(graph, list_.outputs.front());
  }

  [[noreturn]] void refuseStart(const Subgraph &graph, ops::TensorId previousOutput) const {
    throw Error(R"(the subgraph "{}" does not start from "{}", where the one before it ends)",
                graph.name, list_.tensors[previousOutput].name);
  }

  void addOp(const Subgraph &graph, const OpEntry &entry) {
    ops::Op op{entry.name, parseOp(entry)};
    if (entry.outputs.size() != 1)
      throw Error("it has {} outputs, not one", entry.outputs.size());
    for (const std::string &name : entry.inputs)
      op.inputs.push_back(activation(name));
    for (const std::string &name : entry.constants) {
      if (!constants_.contains(name))
        constants_[name] = addTensor(graph, name, blocksAreTransposed(entry, Role::Constant));
      op.constants.push_back(constants_[name]);
    }
    op.output = addTensor(graph, entry.outputs[0], blocksAreTransposed(entry, Role::Output));
    if (!activations_.emplace(entry.outputs[0], op.output).second)
      throw Error("\"{}\" is written twice", entry.outputs[0]);

    if (const auto violation = ops::findViolation(
            op.params, typesOf(op.inputs), typesOf(op.constants), list_.tensors[op.output].type))
      throw Error("{}", *violation);
    requireSameAttributes(entry, spellAllAttributes(list_, op));
    for (const ops::TensorId id : op.constants)
      if (ops::Tensor &tensor = list_.tensors[id]; tensor.data.empty())
        tensor.data = within(fmt::format("constant \"{}\"", tensor.name), [&] {
          return source_(tensor.type, graph.tensors.at(tensor.name), id == op.constants[0]);
        });
    list_.ops.push_back(std::move(op));
  }

  /// An attribute that we would not write ourselves asks for something that we would not do.
  static void requireSameAttributes(const OpEntry &entry, const Attributes &expected) {
    for (const auto &[name, attribute] : entry.attributes) {
      const auto found = expected.find(name);
      if (found == expected.end())
        throw Error("the attribute \"{}\" is not supported", name);
      if (!sameValue(attribute, found->second))
        throw Error("the attribute \"{}\" is {} {}, where {} {} is expected", name, attribute.type,
                    fmt::join(attribute.values, ","), found->second.type,
                    fmt::join(found->second.values, ","));
    }
  }

  static void requireInsideBuffer(const Subgraph &graph, const TensorEntry &entry) {
    const auto buffer = graph.buffers.find(entry.buffer);
    if (buffer == graph.buffers.end())
      throw Error("its buffer \"{}\" is not in \"fused_tensors\"", entry.buffer);
    if (entry.offset > buffer->second.size ||
        entry.sizeInBytes > buffer->second.size - entry.offset)
      throw Error("its {} bytes at offset {} lie outside the buffer \"{}\" of {} bytes; write the "
                  "file again with the tool that made it",
                  entry.sizeInBytes, entry.offset, entry.buffer, buffer->second.size);
  }

  ops::TensorId addTensor(const Subgraph &graph, const std::string &name, bool transposed) {
    list_.tensors.push_back({name, within(fmt::format("tensor \"{}\"", name), [&] {
                               requireInsideBuffer(graph, graph.tensors.at(name));
                               return parseType(graph.tensors.at(name), transposed);
                             })});
    return list_.tensors.size() - 1;
  }

  ops::TensorId activation(const std::string &name) const {
    const auto found = activations_.find(name);
    if (found == activations_.end())
      throw Error("\"{}\" is read before any op writes it", name);
    return found->second;
  }

  std::vector<ops::TensorType> typesOf(const std::vector<ops::TensorId> &ids) const {
    std::vector<ops::TensorType> types;
    types.reserve(ids.size());
    for (const ops::TensorId id : ids)
      types.push_back(list_.tensors[id].type);
    return types;
  }

  ConstantSource source_;
  ops::OpList list_{};
  std::map<std::string, ops::TensorId> activations_;
  std::map<std::string, ops::TensorId> constants_;
};

Bytes readConstant(const std::filesystem::path &folder, const ops::TensorType &type,
                   const TensorEntry &entry) {
  constexpr const char *kRemedy = "pass --random-weights to compile without its weights";
  if (!entry.file)
    throw Error("it has no \"file_name\"; {}", kRemedy);
  const std::filesystem::path path = entry.file->pathIn(folder);
  if (!std::filesystem::exists(path))
    throw Error("{} is missing; put it there, or {}", path.string(), kRemedy);
  if (entry.file->size != ops::sizeInBytes(type))
    throw Error("it takes {} bytes where npuvae's packing takes {}, so another tool wrote it; {}",
                entry.file->size, ops::sizeInBytes(type), kRemedy);
  return readFileRange(path, entry.file->offset, entry.file->size);
}

} // namespace

ops::OpList toOpList(const DdMeta &meta, const std::filesystem::path &folder) {
  const auto source = [&](const ops::TensorType &type, const TensorEntry &entry, bool) {
    return readConstant(folder, type, entry);
  };
  return Reader(source).read(meta);
}

ops::OpList toOpListWithRandomWeights(const DdMeta &meta) {
  uint32_t seed = 0;
  const auto source = [&](const ops::TensorType &type, const TensorEntry &, bool isFactor) {
    return randomConstant(type, isFactor, ++seed);
  };
  return Reader(source).read(meta);
}

} // namespace npuvae::meta
