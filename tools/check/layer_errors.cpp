#include "tools/check/layer_errors.h"

#include "ops/op_rules.h"
#include "support/error.h"
#include "support/thread_pool.h"
#include "tools/check/error_sample.h"
#include "tools/common/deviation.h"
#include "tools/common/picture.h"

#include <algorithm>
#include <random>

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

const ops::Op &lastOpOf(const compiler::Layer &layer, const ops::OpList &list) {
  auto op = std::ranges::find(list.ops, layer.op, &ops::Op::name);
  // The first release spelled a sigmoid as an affine, a tanh and an affine.
  if (op != list.ops.end() && layer.kind == "sigmoid" &&
      std::holds_alternative<ops::Affine>(op->params))
    for (int step = 0; step < 2 && op != list.ops.end(); ++step)
      op = std::ranges::find(list.ops, op->output,
                             [](const ops::Op &reader) { return reader.inputs[0]; });
  if (op == list.ops.end())
    refuse("the bundle has no op '{}'", layer.op);
  const auto &[dtype, shape, isSplit] = list.tensors[op->output].type;
  const bool hasChannels = dtype == ops::DType::Bf16 ? shape.back() == layer.shape.back()
                                                     : shape.back() >= layer.shape.back();
  if (!hasChannels || ops::rowCount(shape) != ops::rowCount(layer.shape))
    refuse("the bundle's op '{}' has another shape than the model's", layer.op);
  return *op;
}

bool canBeRaised(const ops::Op &op, const ops::OpList &list) {
  const ops::TensorType &input = list.tensors[op.inputs[0]].type;
  const auto writesScores = [&](const ops::Op &other) {
    return other.output == op.inputs[0] && std::holds_alternative<ops::ActMatmul>(other.params);
  };
  return !input.isSplit &&
         (input.dtype == ops::DType::Bfp16 || (std::holds_alternative<ops::Softmax>(op.params) &&
                                               std::ranges::any_of(list.ops, writesScores)));
}

double snrDb(std::span<const float> expected, std::span<const float> actual, ThreadPool &pool) {
  constexpr size_t kValuesPerTask = 1 << 16;
  std::vector<Deviation> parts((expected.size() + kValuesPerTask - 1) / kValuesPerTask);
  pool.forEach(std::ssize(parts), [&](size_t task, int) {
    Deviation part;
    for (size_t i = task * kValuesPerTask;
         i < std::min(expected.size(), (task + 1) * kValuesPerTask); ++i)
      part.add(expected[i], actual[i]);
    parts[task] = part;
  });
  Deviation all;
  for (const Deviation &part : parts)
    all += part;
  return all.snrDb();
}

ErrorSample errorsOfRounding(const Shape &shape, std::span<const float> expected) {
  std::vector<float> rounded(expected.size());
  std::ranges::transform(expected, rounded.begin(), [](float x) { return roundToBf16(x); });
  return {shape, expected, rounded};
}

/// A seeded sign for each value that its range does not clip. An error counts by its share of the
/// range, so the signs are scaled to that of the first picture.
compiler::ExactLayers::Tensors randomSigns(compiler::ExactLayers::Tensors outputs,
                                           const std::vector<std::optional<PixelRange>> &ranges) {
  if (outputs.size() != ranges.size())
    refuse("the bundle has other outputs than the model");
  std::mt19937 engine(0);
  float firstWidth = 0;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::optional<PixelRange> &range = ranges[index];
    if (!range) {
      std::ranges::fill(outputs[index], 0.0F);
      continue;
    }
    const float width = range->white - range->black;
    firstWidth = firstWidth == 0 ? width : firstWidth;
    for (float &value : outputs[index]) {
      const float sign = engine() % 2 == 0 ? 1 : -1;
      value = value >= range->black && value <= range->white ? sign * firstWidth / width : 0;
    }
  }
  return outputs;
}

std::vector<Shape> shapesOf(const std::vector<meta::Port> &ports) {
  std::vector<Shape> shapes(ports.size());
  std::ranges::transform(ports, shapes.begin(), &meta::Port::shape);
  return shapes;
}

} // namespace

std::vector<std::optional<PixelRange>> rangesOf(const meta::ModelInterface &interface,
                                                PixelRange range) {
  std::vector<std::optional<PixelRange>> ranges(storedShapesOf(interface.outputs).size());
  for (const size_t output : interface.passedOutputs())
    std::fill_n(&ranges[firstTensorOf(interface.outputs, output)], interface.outputs[output].frames,
                range.of(interface.outputs[output]));
  return ranges;
}

compiler::ExactLayers::Tensors storedInputsOf(const meta::ModelInterface &interface,
                                              const std::vector<FloatArray> &inputs) {
  compiler::ExactLayers::Tensors stored;
  for (size_t index = 0; index < inputs.size(); ++index)
    std::ranges::move(interface.inputs[index].toStoredFrames(inputs[index].values),
                      std::back_inserter(stored));
  return stored;
}

LayerComparison::CutList::CutList(const ops::OpList &list,
                                  const std::vector<compiler::Layer> &layers) {
  Cuts cuts;
  std::map<TensorId, size_t> writers;
  for (size_t index = 0; index < list.inputs.size(); ++index) {
    cuts[list.inputs[index]] = list.tensors[list.inputs[index]].type.shape.back();
    writers[list.inputs[index]] = layers.size() + index;
  }
  for (const compiler::Layer &layer : layers)
    cuts[lastOps.emplace_back(&lastOpOf(layer, list))->output] = layer.shape.back();

  sources.resize(layers.size());
  for (size_t index = 0; index < layers.size(); ++index) {
    for (const TensorId input :
         excerpts.emplace_back(list, cuts, lastOps[index]->output).inputs()) {
      if (!writers.contains(input))
        refuse("the bundle's op '{}' reads what the model computes after it", layers[index].op);
      sources[index].push_back(writers.at(input));
    }
    writers[lastOps[index]->output] = index;
  }
}

LayerComparison::LayerComparison(const importer::ModelSource &source,
                                 const meta::ModelInterface &interface,
                                 std::vector<ops::OpList> lists)
    : lists_(std::move(lists)), exact_(source, shapesOf(interface.inputs), lists_.front()) {
  for (const ops::OpList &list : lists_)
    cutLists_.emplace_back(list, exact_.layers());
}

LayerErrors LayerComparison::measure(const compiler::ExactLayers::Tensors &portValues,
                                     const ComparisonOptions &options, const Progress &progress) {
  using Results = std::map<size_t, Excerpt::Values>;
  const std::vector<compiler::Layer> &layers = exact_.layers();
  std::map<size_t, size_t> lastReaders;
  for (size_t index = 0; index < layers.size(); ++index)
    for (const CutList &cut : cutLists_)
      for (const size_t source : cut.sources[index])
        lastReaders[source] = index;

  // All chains advance with the fp32 evaluation, so only live tensors take memory.
  ThreadPool pool(options.threads);
  Results exact;
  for (size_t index = 0; index < portValues.size(); ++index)
    exact[layers.size() + index] = portValues[index];
  std::vector<Results> accumulated(lists_.size(), exact);
  std::vector<std::vector<ErrorSample>> samples(lists_.size());
  std::map<size_t, ErrorSample> roundings;
  LayerErrors errors{.layers = std::vector<std::vector<LayerError>>(lists_.size())};
  const auto compare = [&](size_t index, std::span<const float> expected) {
    const auto isDead = [&](const auto &result) { return lastReaders[result.first] <= index; };
    for (size_t list = 0; list < lists_.size(); ++list) {
      const CutList &cut = cutLists_[list];
      const Excerpt::Runner run = cut.excerpts[index].load(options.threads);
      const auto runOn = [&](const Results &results) {
        std::vector<const Excerpt::Values *> inputs;
        for (const size_t source : cut.sources[index])
          inputs.push_back(&results.at(source));
        return run(inputs);
      };
      const Excerpt::Values own = runOn(exact);
      samples[list].emplace_back(layers[index].shape, expected, own);
      errors.layers[list].push_back(
          {.layer = layers[index],
           .ownDb = snrDb(expected, own, pool),
           .accumulatedDb =
               options.accumulates
                   ? snrDb(expected, accumulated[list][index] = runOn(accumulated[list]), pool)
                   : NAN,
           .canBeRaised = canBeRaised(*cut.lastOps[index], lists_[list])});
      std::erase_if(accumulated[list], isDead);
    }
    if (errors.layers[0][index].canBeRaised)
      roundings.emplace(index, errorsOfRounding(layers[index].shape, expected));
    std::erase_if(exact, isDead);
    exact[index].assign(expected.begin(), expected.end());
  };
  constexpr double kForwardShare = 0.65;
  errors.exactOutputs =
      exact_.evaluate(portValues, options.threads, compare, partOf(progress, 0, kForwardShare));

  const auto weigh = [&](size_t index, std::span<const float> gradient) {
    for (size_t list = 0; list < lists_.size(); ++list)
      errors.layers[list][index].effect = samples[list][index].effectOnPicture(gradient);
    if (roundings.contains(index))
      errors.layers[0][index].roundingEffect = roundings.at(index).effectOnPicture(gradient);
  };
  exact_.propagateBack(randomSigns(errors.exactOutputs, options.ranges), options.threads, weigh,
                       partOf(progress, kForwardShare, 1 - kForwardShare));
  return errors;
}

} // namespace npuvae::tool
