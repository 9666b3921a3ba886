// Benchmark cases that are one fused convolution each. docs/convolutions.md has the format.
#pragma once

#include "meta/tuning/conv_problem.h"

#include <map>

namespace npuvae::meta {

/// Normally distributed values, made when they are needed.
struct RandomTensor {
  Shape shape;
  uint32_t seed;
  float scale;
  /// Whether the values are rounded to float16.
  bool isHalf = false;

  std::vector<float> values() const;
};

/// A FusedConv node, in ONNX's own layouts.
struct ConvCase {
  using Attribute = std::variant<int64_t, std::string, std::vector<int64_t>, std::vector<float>>;

  std::string name;
  std::string preset;
  std::map<std::string, Attribute> attributes;
  RandomTensor input;
  RandomTensor weights;
  std::optional<RandomTensor> bias;
  Shape outputShape;

  /// Named by its key, with no activation.
  static ConvCase of(const ConvProblem &problem);

  /// Two for each multiply-add, those with the padding included.
  double operations() const;
};

std::vector<ConvCase> readConvCases(const std::filesystem::path &manifest);

} // namespace npuvae::meta
