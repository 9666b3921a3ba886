// Seeded random op lists that every back end must get right.
#pragma once

#include "ops/op_list.h"
#include "support/bf16.h"

namespace npuvae::test {

struct OpCase {
  ops::OpList list;
  std::vector<Bf16> input;
  /// Rounding differences compound along a chain of ops, so only their power is checked.
  bool isChain = false;
};

/// Names that suit GoogleTest's parameters, such as "Conv3x3", "SiluToBfp16" and "Attention".
std::vector<std::string> opCaseKinds();

/// More of them: convolutions beyond a decoder's own, their activations, and DepthToSpace.
std::vector<std::string> generalOpCaseKinds();

/// The seed picks the shapes, the attributes and the values. An op with a BFP16 result is
/// followed by a product that shows it.
OpCase makeOpCase(const std::string &kind, uint32_t seed);

} // namespace npuvae::test
