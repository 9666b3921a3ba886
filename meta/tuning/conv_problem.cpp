#include "meta/tuning/conv_problem.h"

#include "meta/dd/random_weights.h"
#include "ops/op_rules.h"
#include "support/error_context.h"
#include "support/text_lines.h"

#include <algorithm>
#include <set>

namespace npuvae::meta {
namespace {

/// A layout other than NCHW takes three fields.
constexpr size_t kFields = 15, kFieldsWithLayouts = 17;

int64_t parseExtent(std::string_view role, std::string_view text) {
  constexpr int64_t kMaxExtent = 1 << 20;
  const int64_t extent = parseCount(role, text);
  if (extent < 1 || extent > kMaxExtent)
    throw Error("{} must be from 1 to {}, not {}", role, kMaxExtent, extent);
  return extent;
}

std::array<int64_t, 2> parsePair(std::string_view role, std::string_view text) {
  const std::vector<std::string_view> parts = split(text, "x");
  if (parts.size() != 2)
    throw Error("{} must be two numbers, as in 3x3, not \"{:.40}\"", role, text);
  return {parseCount(role, parts[0]), parseCount(role, parts[1])};
}

void fitPadding(ops::ConvAxis &axis, int64_t inputs, int64_t outputs) {
  if (axis.outputs(inputs) == outputs)
    return;
  axis.padAfter = axis.inputOf(outputs - 1, axis.taps - 1) + 1 - inputs;
  axis.padAfter = std::clamp<int64_t>(axis.padAfter, 0, axis.padBefore + axis.span());
  if (axis.outputs(inputs) != outputs)
    throw Error("its kernel, padding and stride do not make {} pixels from {}", outputs, inputs);
}

} // namespace

ConvProblem ConvProblem::of(const ops::OpList &list, const ops::Op &op) {
  const Shape &image = list.tensors[op.inputs[0]].type.shape;
  return {ops::geometryOf(list, op), image[1], image[2]};
}

std::optional<ConvProblem> ConvProblem::parse(std::string_view key) {
  const std::vector<std::string_view> fields = split(key, "-");
  if (fields.size() != kFields && fields.size() != kFieldsWithLayouts)
    throw Error("\"{:.100}\" is not the key of a 2D convolution, such as "
                "64-56-56-3x3-128-56-56-1-1x1-1x1-1x1-0-NCHW-FP32-F",
                key);
  const std::string_view direction = fields.back().substr(0, 1), suffix = fields.back().substr(1);
  if (std::string_view("FBW").find(direction) == std::string_view::npos ||
      !(suffix.empty() || suffix.starts_with("_g")))
    throw Error("a key ends in F, B or W and perhaps _g and the groups, not in \"{:.40}\"",
                fields.back());
  if (direction != "F")
    return std::nullopt;

  const int64_t groups = suffix.empty() ? 1 : parseExtent("the groups", suffix.substr(2));
  const int64_t depth = parseExtent("the input's channels", fields[0]);
  if (depth % groups != 0)
    throw Error("{} input channels do not divide into {} groups", depth, groups);
  parseExtent("the batch", fields[7]);
  const auto kernel = parsePair("the kernel", fields[3]), pads = parsePair("the pads", fields[8]);
  const ops::Conv conv{parsePair("the strides", fields[9]), parsePair("the dilations", fields[10]),
                       std::array{pads[0], pads[1], pads[0], pads[1]}, groups};
  const int64_t outputs = parseExtent("the output's channels", fields[4]);
  ConvProblem problem{ops::ConvGeometry::of(conv, {outputs, kernel[0], kernel[1], depth / groups}),
                      parseExtent("the input's height", fields[1]),
                      parseExtent("the input's width", fields[2])};
  fitPadding(problem.geometry.down, problem.height, parseExtent("the output's height", fields[5]));
  fitPadding(problem.geometry.across, problem.width, parseExtent("the output's width", fields[6]));
  const Shape image = {1, problem.height, problem.width, depth};
  for (const Shape &shape :
       {image, problem.geometry.weightShape(), problem.geometry.resultShape(image)})
    if (uncheckedElementCount(shape) > kMaxConvElements)
      throw Error("each of its tensors must have at most 2^31 values");
  return problem;
}

std::string ConvProblem::key() const {
  const ops::ConvAxis &y = geometry.down, &x = geometry.across;
  return fmt::format("{}-{}-{}-{}x{}-{}-{}-{}-1-{}x{}-{}x{}-{}x{}-1-NHWC-NHWC-NHWC-BF16-F{}",
                     geometry.depth(), height, width, y.taps, x.taps, geometry.outputs(),
                     y.outputs(height), x.outputs(width), y.padBefore, x.padBefore, y.stride,
                     x.stride, y.dilation, x.dilation,
                     geometry.groups == 1 ? "" : fmt::format("_g{}", geometry.groups));
}

ops::OpList ConvProblem::makeOpList() const {
  using ops::DType;
  constexpr ops::TensorId kInput = 0, kBlocks = 1, kWeights = 2, kBias = 3, kOutput = 4;
  const Shape image = {1, height, width, geometry.depth()};
  ops::OpList list{.tensors = {{"input", {DType::Bf16, image}},
                               {"blocks", {DType::Bfp16, image}},
                               {"weights", {DType::Bfp16, geometry.weightShape()}},
                               {"bias", {DType::F32, {geometry.outputs()}}},
                               {"output", {DType::Bf16, geometry.resultShape(image)}}},
                   .ops = {{"convert", ops::Convert{}, {kInput}, {}, kBlocks},
                           {"conv", geometry.params(), {kBlocks}, {kWeights, kBias}, kOutput}},
                   .inputs = {kInput},
                   .outputs = {kOutput}};
  ops::Tensor &weights = list.tensors[kWeights], &bias = list.tensors[kBias];
  weights.data = randomConstant(weights.type, /*isFactor=*/true, kWeights);
  bias.data = randomConstant(bias.type, /*isFactor=*/false, kBias);
  return list;
}

std::vector<ConvProblem> readConvProblems(const std::filesystem::path &path) {
  std::vector<ConvProblem> problems;
  std::set<std::string> keys;
  int64_t number = 0;
  for (const std::string &line : readLines(path)) {
    ++number;
    if (!hasContent(line))
      continue;
    const auto problem = within(fmt::format("{}:{}", path.string(), number),
                                [&] { return ConvProblem::parse(line.substr(0, line.find('='))); });
    if (problem && keys.insert(problem->key()).second)
      problems.push_back(*problem);
  }
  if (problems.empty())
    throw Error("{} has no key of a forward convolution", path.string());
  return problems;
}

} // namespace npuvae::meta
