// Every spelling of a norm becomes the same reshape, normalize, mul and add.
#include "compiler/import/onnx/node.h"

#include <fmt/ranges.h>

#include <cmath>

namespace npuvae::importer {
namespace {

float epsilonOf(Node &node) {
  const float epsilon = node.real("epsilon", 1e-5F);
  if (!std::isfinite(epsilon) || epsilon < 0)
    throw Error("epsilon must be finite and not negative, but is {}", epsilon);
  return epsilon;
}

int64_t channelsOf(const Tensor &input) {
  if (rankOf(input) < 2)
    throw Error("the input has shape {}, with no axis of channels", shapeOf(input));
  return shapeOf(input)[1];
}

/// Normalises [batch, channels, ...]. Inputs 1 and 2 hold `parameters` scales and shifts.
Tensor groupNorm(Node &node, const Tensor &input, int64_t groups, int64_t parameters,
                 float epsilon) {
  const Shape shape = shapeOf(input);
  if (groups <= 0 || channelsOf(input) % groups != 0 || elementCount(shape) == 0)
    throw Error("{} channels do not divide into {} groups", shape[1], groups);
  const auto inRows = [&](const Tensor &tensor, int64_t rows) {
    return node.reshape(tensor, {shape[0], rows, elementCount(shape) / shape[0] / rows});
  };
  const auto parameter = [&](size_t index) {
    const Floats values = node.floatsInput(index);
    if (values.size() != parameters)
      throw Error("input {} must hold {} values, but has shape {}", index, parameters,
                  values.shape());
    return values.reshaped({parameters, 1});
  };
  const Tensor normal = node.unary<nn::NormalizeOp>(inRows(input, groups), epsilon);
  const Tensor scaled = node.mul(inRows(normal, parameters), parameter(1));
  return node.reshape(node.add(scaled, parameter(2)), shape);
}

void importInstanceNormalization(Node &node) {
  const float epsilon = epsilonOf(node);
  const Tensor input = node.input(0);
  node.setOutput(groupNorm(node, input, channelsOf(input), channelsOf(input), epsilon));
}

/// With its running statistics it is only a scale and a shift.
void importBatchNormalization(Node &node) {
  const float epsilon = epsilonOf(node);
  node.requireInteger("training_mode", 0);
  node.dismissAttributes({"momentum"});
  const Tensor input = node.input(0);
  Shape column = {channelsOf(input)};
  column.resize(rankOf(input) - 1, 1);
  const auto parameter = [&](size_t index) {
    return node.reshape(node.floatsInput(index), column);
  };
  const Tensor scale =
      node.mul(parameter(1), mapElements(std::get<Floats>(parameter(4)), [&](float variance) {
                 return 1 / std::sqrt(variance + epsilon);
               }));
  const Tensor shift = node.add(parameter(2), node.scale(node.mul(parameter(3), scale), -1));
  node.setOutput(node.add(node.mul(input, scale), shift));
}

void importGroupNormalization(Node &node) {
  constexpr int64_t kFirstOpsetWithScalePerChannel = 21;
  const float epsilon = epsilonOf(node);
  const auto groups = node.attribute<int64_t>("num_groups");
  node.dismissAttributes({"stash_type"}); // The statistics are never less precise than it asks.
  const Tensor input = node.input(0);
  const bool perChannel = node.opset() >= kFirstOpsetWithScalePerChannel;
  node.setOutput(groupNorm(node, input, groups, perChannel ? channelsOf(input) : groups, epsilon));
}

/// LayerNormalization, and RMSNormalization, which has no shift.
template <bool IsRms>
void importLayerNormalization(Node &node) {
  const float epsilon = epsilonOf(node);
  const int64_t axis = node.integer("axis", -1);
  node.dismissAttributes({"stash_type"});
  const Tensor input = node.input(0);
  const Shape shape = shapeOf(input);
  Shape rows(shape.begin(), shape.begin() + resolveAxis(axis, rankOf(input)));
  rows.push_back(elementCount(shape) / elementCount(rows));
  const Tensor normal = node.create<nn::NormalizeOp>(rows, node.value(node.reshape(input, rows)),
                                                     llvm::APFloat(epsilon), IsRms);
  const Tensor scaled = node.mul(node.reshape(normal, shape), node.input(1));
  node.setOutput(!IsRms && node.hasInput(2) ? node.add(scaled, node.input(2)) : scaled);
}

enum class Reduction : uint8_t { Mean, Sum, Length };

/// The axes stay, with one element each. No axes means all.
Tensor reduce(Node &node, Reduction kind, const Tensor &input, const std::set<int64_t> &axes) {
  Shape shape = shapeOf(input);
  for (int64_t axis = 0; axis < rankOf(input); ++axis)
    if (axes.empty() || axes.contains(axis))
      shape[axis] = 1;
  const Tensor terms = kind == Reduction::Length ? node.mul(input, input) : input;
  const Tensor mean = node.create<nn::MeanOp>(shape, node.value(terms));
  const int64_t count = elementCount(shapeOf(input)) / elementCount(shape);
  const Tensor sum = node.scale(mean, kind == Reduction::Mean ? 1 : static_cast<float>(count));
  return kind == Reduction::Length ? node.unary<nn::PowOp>(sum, 0.5F) : sum;
}

template <Reduction Kind>
void importReduction(Node &node) {
  const bool keepsAxes = node.integer("keepdims", 1) != 0;
  node.requireInteger("noop_with_empty_axes", 0);
  // The axes became an input in opset 13 or 18.
  const std::optional<Shape> attribute = node.findAttribute<Shape>("axes");
  const Tensor input = node.input(0);
  const std::set<int64_t> axes =
      resolveAxes(attribute ? *attribute : node.listInput(1), rankOf(input));
  const Tensor result = reduce(node, Kind, input, axes);
  Shape shape;
  for (int64_t axis = 0; axis < rankOf(input); ++axis)
    if (keepsAxes || !(axes.empty() || axes.contains(axis)))
      shape.push_back(shapeOf(result)[axis]);
  node.setOutput(node.reshape(result, shape));
}

/// What ONNX Runtime's GroupNorm and SkipGroupNorm share.
class FusedGroupNorm {
public:
  explicit FusedGroupNorm(Node &node)
      : node_(node), epsilon_(epsilonOf(node)), groups_(node.attribute<int64_t>("groups")),
        activation_(node.attribute<int64_t>("activation")),
        channelsLast_(node.integer("channels_last", 1) != 0) {
    if (activation_ != 0 && activation_ != 1)
      throw Error("activation must be 0 (none) or 1 (SiLU), but is {}", activation_);
  }

  Tensor apply(Tensor image) const {
    if (channelsLast_)
      image = node_.transpose(image, compiler::kToChannelsFirst);
    image = groupNorm(node_, image, groups_, channelsOf(image), epsilon_);
    if (activation_ == 1)
      image = node_.pointwise(image, {ops::PointwiseKind::Silu});
    return channelsLast_ ? node_.transpose(image, compiler::kToChannelsLast) : image;
  }

private:
  Node &node_;
  float epsilon_;
  int64_t groups_;
  int64_t activation_;
  bool channelsLast_;
};

void importSkipGroupNorm(Node &node) {
  const FusedGroupNorm norm(node);
  node.requireInteger("channels_last", 1);
  Tensor sum = node.input(0), skip = node.input(3);
  if (const Shape shape = shapeOf(skip); shape.size() == 2)
    skip = node.reshape(skip, {shape[0], 1, 1, shape[1]});
  // The bias goes first, so that it can return to the convolution that it was taken from.
  if (node.hasInput(4))
    sum = node.add(sum, node.input(4));
  sum = node.add(sum, skip);
  node.setOutput(norm.apply(sum));
  node.setOutput(sum, 1);
}

} // namespace

void addNormalizationImporters(NodeImporters &importers) {
  importers["BatchNormalization"] = importBatchNormalization;
  importers["GroupNormalization"] = importGroupNormalization;
  importers["InstanceNormalization"] = importInstanceNormalization;
  importers["LayerNormalization"] = importLayerNormalization<false>;
  importers["RMSNormalization"] = importLayerNormalization<true>;
  // ONNX Runtime's optimizer writes this one, and in ONNX's own domain.
  importers["SimplifiedLayerNormalization"] = importLayerNormalization<true>;
  importers["ReduceL2"] = importReduction<Reduction::Length>;
  importers["ReduceMean"] = importReduction<Reduction::Mean>;
  importers["ReduceSum"] = importReduction<Reduction::Sum>;
  importers["com.microsoft.GroupNorm"] = [](Node &node) {
    const FusedGroupNorm norm(node);
    node.setOutput(norm.apply(node.input(0)));
  };
  importers["com.microsoft.SkipGroupNorm"] = importSkipGroupNorm;
}

} // namespace npuvae::importer
