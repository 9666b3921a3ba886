#include "meta/tuning/conv_cases.h"

#include "ops/op_rules.h"
#include "support/error_context.h"
#include "support/json.h"

#include <cmath>
#include <random>

namespace npuvae::meta {
namespace {

Shape readShape(const Json &tensor) {
  Shape shape = countsAt(tensor, "shape");
  const double count = uncheckedElementCount(shape);
  if (shape.empty() || count < 1 || count > kMaxConvElements)
    throw Error("the shape {} must hold from 1 to 2^31 values", tensor["shape"].dump());
  return shape;
}

RandomTensor readTensor(const Json &inputs, const std::string &name) {
  const Json &tensor = objectAt(inputs, name);
  return within(fmt::format("input \"{}\"", name), [&] {
    const std::string dtype = stringAt(tensor, "dtype");
    if (dtype != "float32" && dtype != "float16")
      throw Error("\"dtype\" must be float32 or float16, not \"{}\"", dtype);
    if (tensor.contains("dist") && stringAt(tensor, "dist") != "normal")
      throw Error("\"dist\" must be normal, not {}", tensor["dist"].dump());
    return RandomTensor{readShape(tensor), static_cast<uint32_t>(countAt(tensor, "seed")),
                        tensor.contains("scale") ? floatAt(tensor, "scale") : 1,
                        dtype == "float16"};
  });
}

ConvCase::Attribute readAttribute(const Json &attributes, const std::string &name) {
  if (name == "activation_params")
    return floatsAt(attributes, name);
  if (name == "activation" || name == "auto_pad")
    return stringAt(attributes, name);
  if (name == "group")
    return countAt(attributes, name);
  return countsAt(attributes, name);
}

ConvCase readCase(const Json &json) {
  const Json &inputs = objectAt(json, "inputs");
  ConvCase result{.name = stringAt(json, "name"),
                  .preset = json.contains("preset") ? stringAt(json, "preset") : "",
                  .input = readTensor(inputs, "x"),
                  .weights = readTensor(inputs, "w"),
                  .outputShape = readShape(objectAt(objectAt(json, "outputs"), "y"))};
  for (const auto &item : inputs.items()) {
    if (item.key() == "bias")
      result.bias = readTensor(inputs, item.key());
    else if (item.key() != "x" && item.key() != "w")
      throw Error("the inputs are x, w and bias; there is no \"{}\"", item.key());
  }
  const Json &attributes = objectAt(json, "attrs");
  for (const auto &item : attributes.items())
    result.attributes[item.key()] = readAttribute(attributes, item.key());
  return result;
}

} // namespace

std::vector<float> RandomTensor::values() const {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  std::vector<float> result(elementCount(shape));
  for (float &value : result) {
    value = scale * normal(engine);
    if (isHalf)
      value = static_cast<float>(static_cast<_Float16>(value));
  }
  return result;
}

ConvCase ConvCase::of(const ConvProblem &problem) {
  const ops::ConvGeometry &conv = problem.geometry;
  const ops::ConvAxis &y = conv.down, &x = conv.across;
  const float keepsVariance = 1 / std::sqrt(static_cast<float>(conv.taps() * conv.groupDepth));
  return {.name = problem.key(),
          .attributes = {{"strides", Shape{y.stride, x.stride}},
                         {"dilations", Shape{y.dilation, x.dilation}},
                         {"pads", Shape{y.padBefore, x.padBefore, y.padAfter, x.padAfter}},
                         {"group", conv.groups}},
          .input = {{1, conv.depth(), problem.height, problem.width}, 1, 1},
          .weights = {{conv.outputs(), conv.groupDepth, y.taps, x.taps}, 2, keepsVariance},
          .bias = RandomTensor{{conv.outputs()}, 3, 0.1F},
          .outputShape = {1, conv.outputs(), y.outputs(problem.height), x.outputs(problem.width)}};
}

double ConvCase::operations() const {
  const int64_t perOutput = elementCount(weights.shape) / weights.shape[0];
  return 2.0 * elementCount(outputShape) * perOutput;
}

std::vector<ConvCase> readConvCases(const std::filesystem::path &manifest) {
  const Json json = readJsonFile(manifest);
  return within(manifest.string(), [&] {
    std::vector<ConvCase> cases;
    for (const Json &entry : arrayAt(json, "cases"))
      cases.push_back(
          within(fmt::format("case {}", cases.size() + 1), [&] { return readCase(entry); }));
    if (cases.empty())
      throw Error("it has no cases");
    return cases;
  });
}

} // namespace npuvae::meta
