#include "tools/check/piece.h"

#include "meta/bundle/model_interface.h"
#include "ops/interpreter.h"
#include "ops/op_rules.h"
#include "runtime/cpu/cpu_backend.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace npuvae::tool {

using ops::TensorId;

Piece::Piece(const ops::OpList &list, const Cuts &cuts, TensorId result)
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

Piece::Runner Piece::load(int threads) const {
  return inputs_.size() == 1 ? loadOnCpu(threads) : loadOnInterpreter(threads);
}

ops::TensorType Piece::typeAtCut(TensorId tensor) const {
  Shape shape = list_->tensors[tensor].type.shape;
  shape.back() = cuts_.at(tensor);
  return {ops::DType::Bf16, std::move(shape)};
}

Piece::Runner Piece::loadOnCpu(int threads) const {
  ops::OpList part{};
  std::map<TensorId, TensorId> ids;
  const auto adopt = [&](TensorId &tensor) {
    const auto [entry, isNew] = ids.try_emplace(tensor, part.tensors.size());
    if (isNew)
      part.tensors.push_back(list_->tensors[tensor]);
    tensor = entry->second;
  };

  part.input = inputs_[0];
  adopt(part.input);
  if (part.tensors[part.input].type.dtype != ops::DType::Bf16) {
    part.ops.push_back({"encode", ops::Convert{}, {part.tensors.size()}, {}, part.input});
    part.input = part.tensors.size();
    part.tensors.push_back({"input", typeAtCut(inputs_[0])});
  }
  for (const ops::Op *original : ops_) {
    ops::Op &op = part.ops.emplace_back(*original);
    std::ranges::for_each(op.inputs, adopt);
    std::ranges::for_each(op.constants, adopt);
    adopt(op.output);
  }
  part.output = ids.at(result_);
  part.tensors[part.output].type = typeAtCut(result_);
  ops::validate(part);

  const std::shared_ptr<runtime::Backend> backend = runtime::makeCpuBackend(part, threads);
  return [backend, size = elementCount(typeAtCut(result_).shape)](const auto &inputs) {
    Values result(size);
    backend->decode(*inputs[0], result, {});
    return result;
  };
}

Piece::Runner Piece::loadOnInterpreter(int threads) const {
  return [this, pool = std::make_shared<ThreadPool>(threads)](const auto &inputs) {
    using reference::FloatTensor;
    std::map<TensorId, FloatTensor> values;
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const TensorId id = inputs_[index];
      FloatTensor &value = values[id] = reference::widen(typeAtCut(id).shape, *inputs[index]);
      if (const ops::TensorType &type = list_->tensors[id].type; type.dtype != ops::DType::Bf16)
        value = reference::roundToType(value, type);
    }
    for (const ops::Op *op : ops_) {
      std::vector<FloatTensor> operands;
      operands.reserve(op->inputs.size() + op->constants.size());
      for (const TensorId id : op->inputs)
        operands.push_back(values.at(id));
      for (const TensorId id : op->constants)
        operands.push_back(reference::decodeConstant(list_->tensors[id]));
      values[op->output] = reference::roundToType(
          reference::computeOp(*list_, *op, std::move(operands), *pool),
          op->output == result_ ? typeAtCut(result_) : list_->tensors[op->output].type);
    }
    Values result(values.at(result_).values.size());
    std::ranges::transform(values.at(result_).values, result.begin(), Bf16::from);
    return result;
  };
}

} // namespace npuvae::tool
