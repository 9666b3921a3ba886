#include "tools/check/excerpt.h"

#include "meta/bundle/model_interface.h"
#include "ops/interpreter.h"
#include "ops/op_rules.h"
#include "runtime/cpu/cpu_backend.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace npuvae::tool {

using ops::TensorId;

Excerpt::Excerpt(const ops::OpList &list, const Cuts &cuts, TensorId result)
    : list_(&list), cuts_(cuts), result_(result) {
  std::set<TensorId> wanted = {result};
  std::set<TensorId> read;
  for (const ops::Op &op : std::views::reverse(list.ops)) {
    if (!wanted.contains(op.output))
      continue;
    ops_.insert(ops_.begin(), &op);
    for (const TensorId input : op.inputs)
      (cuts.contains(input) ? read : wanted).insert(input);
  }
  inputs_.assign(read.begin(), read.end());
}

Excerpt::Runner Excerpt::load(int threads) const {
  return inputs_.size() == 1 && !typeAtCut(result_).isSplit ? loadOnCpu(threads)
                                                            : loadOnInterpreter(threads);
}

ops::TensorType Excerpt::typeAtCut(TensorId tensor) const {
  ops::TensorType type = list_->tensors[tensor].type;
  type.shape.back() = cuts_.at(tensor);
  return {ops::DType::Bf16, type.shape, type.isSplit && type.dtype == ops::DType::Bf16};
}

Excerpt::Runner Excerpt::loadOnCpu(int threads) const {
  ops::OpList part{};
  std::map<TensorId, TensorId> ids;
  const auto adopt = [&](TensorId &tensor) {
    const auto [entry, isNew] = ids.try_emplace(tensor, part.tensors.size());
    if (isNew)
      part.tensors.push_back(list_->tensors[tensor]);
    tensor = entry->second;
  };

  TensorId &input = part.inputs.emplace_back(inputs_[0]);
  adopt(input);
  if (part.tensors[input].type.dtype != ops::DType::Bf16) {
    part.ops.push_back({"encode", ops::Convert{}, {part.tensors.size()}, {}, input});
    input = part.tensors.size();
    part.tensors.push_back({"input", typeAtCut(inputs_[0])});
  }
  for (const ops::Op *original : ops_) {
    ops::Op &op = part.ops.emplace_back(*original);
    std::ranges::for_each(op.inputs, adopt);
    std::ranges::for_each(op.constants, adopt);
    adopt(op.output);
  }
  part.outputs = {ids.at(result_)};
  part.tensors[ids.at(result_)].type = typeAtCut(result_);
  ops::validate(part);

  const std::shared_ptr<runtime::Backend> backend = runtime::makeCpuBackend(part, threads);
  return [backend, shape = typeAtCut(result_).shape](const auto &inputs) {
    std::vector<Bf16> result(elementCount(shape));
    backend->decode(toBf16Parts(*inputs[0], backend->inputParts(0)), result, {});
    return reference::widen(shape, result).values;
  };
}

Excerpt::Runner Excerpt::loadOnInterpreter(int threads) const {
  return [this, pool = std::make_shared<ThreadPool>(threads)](const auto &inputs) {
    using reference::FloatTensor;
    std::map<TensorId, FloatTensor> values;
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const TensorId id = inputs_[index];
      FloatTensor &value = values[id] =
          reference::roundToType({typeAtCut(id).shape, *inputs[index]}, typeAtCut(id));
      if (const ops::TensorType &type = list_->tensors[id].type; type.dtype != ops::DType::Bf16)
        value = reference::roundToType(value, type);
    }
    for (const ops::Op *op : ops_) {
      FloatTensor computed =
          reference::computeOp(*list_, *op, reference::operandsOf(*list_, *op, values), *pool);
      values[op->output] = op->output == result_
                               ? reference::roundToType(computed, typeAtCut(result_))
                               : reference::roundResult(*list_, *op, std::move(computed));
    }
    return std::move(values.at(result_).values);
  };
}

} // namespace npuvae::tool
