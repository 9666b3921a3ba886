// The ways in which the cpu back end can compute a convolution.
#pragma once

#include "ops/conv_geometry.h"

#include <map>

namespace npuvae::cpu {

enum class ConvAlgorithm : uint8_t {
  /// A plain 1x1 convolution, as one more step on the rows.
  Rows,
  /// F(6x6, 3x3), for a plain 3x3 convolution.
  Winograd,
  /// Any convolution: each group's taps are gathered into rows, for one product.
  Gather,
  /// Groups with few outputs: a vector holds the sums of several groups.
  Depthwise,
  /// One group, tap by tap on Intel's matrix unit.
  Amx,
};

struct ConvChoice {
  ConvAlgorithm algorithm;
  /// The tiles (Winograd) or pixels of one task. Zero leaves it to the back end. The result does
  /// not depend on it.
  int64_t taskSize = 0;

  friend bool operator==(const ConvChoice &, const ConvChoice &) = default;
};

/// By the tensor that the convolution writes.
using ConvChoices = std::map<ops::TensorId, ConvChoice>;

/// What is used where nothing has been tuned.
ConvChoice defaultChoice(const ops::ConvGeometry &geometry);
/// For an input that BF16 does not hold.
ConvChoice defaultChoiceWithoutAmx(const ops::ConvGeometry &geometry);

/// Every choice that is worth measuring.
std::vector<ConvChoice> candidateChoices(const ops::ConvGeometry &geometry);

bool isLegal(const ConvChoice &choice, const ops::ConvGeometry &geometry);

} // namespace npuvae::cpu
