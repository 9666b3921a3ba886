#include "tools/check/layer_errors.h"

#include "ops/op_rules.h"
#include "support/error.h"
#include "tools/common/deviation.h"
#include "tools/common/picture.h"

#include <algorithm>
#include <set>

namespace npuvae::tool {
namespace {

using ops::TensorId;

/// Throws, since the bundle is not of this model.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> fault, Args &&...values) {
  throw Error("{}, so the layers cannot be compared; `npuvae diff` shows how the bundle differs "
              "from a new one of this model",
              fmt::format(fault, std::forward<Args>(values)...));
}

TensorId resultOf(const compiler::Layer &layer, const ops::OpList &list) {
  const auto op = std::ranges::find(list.ops, layer.op, &ops::Op::name);
  if (op == list.ops.end())
    refuse("the bundle has no op '{}'", layer.op);
  const auto &[dtype, shape] = list.tensors[op->output].type;
  const bool hasChannels = dtype == ops::DType::Bf16 ? shape.back() == layer.shape.back()
                                                     : shape.back() >= layer.shape.back();
  if (!hasChannels || ops::rowCount(shape) != ops::rowCount(layer.shape))
    refuse("the bundle's op '{}' has another shape than the model's", layer.op);
  return op->output;
}

Piece::Values rounded(std::span<const float> values) {
  Piece::Values result(values.size());
  std::ranges::transform(values, result.begin(), Bf16::from);
  return result;
}

double snrDb(std::span<const float> expected, const Piece::Values &actual) {
  Deviation deviation;
  for (size_t i = 0; i < expected.size(); ++i)
    deviation.add(expected[i], actual[i].toFloat());
  return deviation.snrDb();
}

} // namespace

LayerComparison::LayerComparison(const std::filesystem::path &model, const Shape &inputShape,
                                 ops::OpList list)
    : exact_(model, inputShape), list_(std::move(list)) {
  const std::vector<compiler::Layer> &layers = exact_.layers();
  Cuts cuts = {{list_.input, list_.tensors[list_.input].type.shape.back()}};
  for (const compiler::Layer &layer : layers)
    cuts[results_.emplace_back(resultOf(layer, list_))] = layer.shape.back();

  std::set<TensorId> computed = {list_.input};
  for (size_t index = 0; index < layers.size(); ++index) {
    for (const TensorId input : pieces_.emplace_back(list_, cuts, results_[index]).inputs()) {
      if (!computed.contains(input))
        refuse("the bundle's op '{}' reads what the model computes after it", layers[index].op);
      lastReader_[input] = index;
    }
    computed.insert(results_[index]);
  }
}

LayerErrors LayerComparison::measure(std::vector<float> latent, int threads,
                                     const Progress &progress) const {
  // Both chains advance with the fp32 evaluation, so only live tensors take memory.
  std::map<TensorId, Piece::Values> exact = {{list_.input, rounded(latent)}};
  std::map<TensorId, Piece::Values> accumulated = exact;
  LayerErrors errors;
  const auto visit = [&](size_t index, std::span<const float> expected) {
    const Piece &piece = pieces_[index];
    const Piece::Runner run = piece.load(threads);
    const auto runOn = [&](const std::map<TensorId, Piece::Values> &tensors) {
      std::vector<const Piece::Values *> inputs;
      for (const TensorId input : piece.inputs())
        inputs.push_back(&tensors.at(input));
      return run(inputs);
    };
    const double ownDb = snrDb(expected, runOn(exact));
    const double accumulatedDb = snrDb(expected, accumulated[results_[index]] = runOn(accumulated));
    errors.layers.push_back({exact_.layers()[index], ownDb, accumulatedDb});

    for (const TensorId input : piece.inputs()) {
      if (lastReader_.at(input) == index) {
        exact.erase(input);
        accumulated.erase(input);
      }
    }
    exact[results_[index]] = rounded(expected);
  };
  errors.exactOutput = exact_.evaluate(std::move(latent), threads, visit, progress);
  return errors;
}

} // namespace npuvae::tool
