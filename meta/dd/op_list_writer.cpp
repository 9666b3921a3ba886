#include "meta/dd/op_list_meta.h"
#include "meta/dd/op_spelling.h"
#include "ops/op_rules.h"
#include "support/memory_plan.h"

#include <algorithm>
#include <set>

namespace npuvae::meta {
namespace {

class UniqueNames {
public:
  std::string claim(const std::string &wish) {
    std::string name = wish;
    for (int number = 2; !taken_.insert(name).second; ++number)
      name = wish + '#' + std::to_string(number);
    return name;
  }

private:
  std::set<std::string> taken_;
};

/// The number of leading ops that convert the latent and apply a 1x1 convolution, which is a
/// diffusers VAE's post_quant_conv, or zero. AMD's decoder subgraph starts after them.
size_t countPostQuantOps(const ops::OpList &list) {
  if (list.ops.size() <= 2 || list.inputs.size() > 1 || list.isOutput(list.ops[1].output))
    return 0;
  const ops::Op &convert = list.ops[0];
  const ops::Op &conv = list.ops[1];
  const auto readsEarlierTensor = [&](const ops::Op &op) {
    return std::ranges::any_of(
        op.inputs, [&](ops::TensorId id) { return id == list.inputs[0] || id == convert.output; });
  };
  const bool matches = std::holds_alternative<ops::Convert>(convert.params) &&
                       spellType(list, conv) == "Conv1x1_noqdq" &&
                       std::none_of(list.ops.begin() + 2, list.ops.end(), readsEarlierTensor);
  return matches ? 2 : 0;
}

class Writer {
public:
  explicit Writer(const ops::OpList &list) : list_(list) {}

  void addSubgraph(const std::string &name, std::span<const ops::Op> ops,
                   const std::vector<ops::TensorId> &inputs,
                   const std::vector<ops::TensorId> &outputs) {
    Subgraph &graph = files_.meta.emplace_back(Subgraph{name});
    for (const std::string_view label : kBufferLabels)
      graph.buffers[std::string(label)] = {};
    for (const ops::TensorId input : inputs)
      append(graph, "in", input);
    for (const ops::Op &op : ops) {
      OpEntry entry{opNames_.claim(op.name), spellType(list_, op)};
      entry.attributes = spellAttributes(list_, op);
      for (const ops::TensorId id : op.inputs)
        entry.inputs.push_back(nameOf(id));
      for (const ops::TensorId id : op.constants) {
        entry.constants.push_back(nameOf(id));
        if (!graph.tensors.contains(nameOf(id)))
          append(graph, "const", id).file = store(list_.tensors[id].data);
      }
      entry.outputs = {nameOf(op.output)};
      if (std::ranges::count(outputs, op.output) == 0)
        append(graph, "scratch", op.output);
      graph.ops.push_back(std::move(entry));
    }
    for (const ops::TensorId output : outputs)
      append(graph, "out", output);
    reuseScratch(graph);
  }

  MetaFiles finish() { return std::move(files_); }

private:
  const std::string &nameOf(ops::TensorId id) {
    const auto [place, isNew] = namesById_.try_emplace(id);
    if (isNew)
      place->second = tensorNames_.claim(list_.tensors[id].name);
    return place->second;
  }

  TensorEntry &append(Subgraph &graph, const std::string &label, ops::TensorId id) {
    const ops::TensorType &type = list_.tensors[id].type;
    Buffer &buffer = graph.buffers[label];
    TensorEntry &tensor = graph.tensors[nameOf(id)];
    tensor = {label, spellDType(type), type.shape, ops::sizeInBytes(type), buffer.size};
    buffer.tensors.push_back(nameOf(id));
    buffer.size += tensor.sizeInBytes;
    return tensor;
  }

  FileRange store(const Bytes &data) {
    FileRange range{kConstantsFile, constantBytes_, std::ssize(data), checksum(data)};
    files_.constants.emplace_back(data);
    constantBytes_ += std::ssize(data);
    return range;
  }

  static void reuseScratch(Subgraph &graph) {
    std::map<std::string, Lifetime> lifetimeOf;
    for (int64_t step = 0; step < std::ssize(graph.ops); ++step) {
      for (const std::string &name : graph.ops[step].inputs)
        lifetimeOf[name].last = step;
      const std::string &output = graph.ops[step].outputs[0];
      lifetimeOf[output] = {graph.tensors[output].sizeInBytes, step, step};
    }
    Buffer &scratch = graph.buffers["scratch"];
    std::vector<Lifetime> lifetimes;
    lifetimes.reserve(scratch.tensors.size());
    for (const std::string &name : scratch.tensors)
      lifetimes.push_back(lifetimeOf[name]);
    const MemoryPlan plan = planMemory(lifetimes);
    for (size_t i = 0; i < lifetimes.size(); ++i)
      graph.tensors[scratch.tensors[i]].offset = plan.offsets[i];
    scratch.size = plan.bytes;
  }

  const ops::OpList &list_;
  MetaFiles files_;
  int64_t constantBytes_ = 0;
  UniqueNames opNames_;
  UniqueNames tensorNames_;
  std::map<ops::TensorId, std::string> namesById_;
};

} // namespace

MetaFiles toDdMeta(const ops::OpList &list) {
  Writer writer(list);
  const std::span ops(list.ops);
  const size_t leading = countPostQuantOps(list);
  const std::vector<ops::TensorId> decoderInputs =
      leading > 0 ? std::vector{ops[leading - 1].output} : list.inputs;
  if (leading > 0)
    writer.addSubgraph("post_quant_conv", ops.first(leading), list.inputs, decoderInputs);
  writer.addSubgraph("decoder", ops.subspan(leading), decoderInputs, list.outputs);
  return writer.finish();
}

} // namespace npuvae::meta
