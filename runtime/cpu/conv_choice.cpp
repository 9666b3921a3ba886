#include "runtime/cpu/conv_choice.h"

#include "ops/simd/matmul.h"
#include "runtime/cpu/kernels/bf16_product.h"

namespace npuvae::cpu {
namespace {

/// A task's scratch grows with its size, so a stored choice must not ask for just any.
constexpr int64_t kMaxTaskSize = 64 * kRowGroup;

/// A task's whole input is prepared, also what the taps step over.
bool suitsAmx(const ops::ConvGeometry &geometry) {
  constexpr int64_t kLongestStride = 4, kLongestSpan = 32;
  const auto isCompact = [](const ops::ConvAxis &axis) {
    return axis.stride <= kLongestStride && axis.span() <= kLongestSpan;
  };
  return bf16::hasAmx() && geometry.groups == 1 && isCompact(geometry.down) &&
         isCompact(geometry.across);
}

} // namespace

ConvChoice defaultChoice(const ops::ConvGeometry &geometry) {
  // Winograd's products would lose too much in BF16. In fp32 it still beats AVX-512 BF16, which
  // saves half the instructions where Winograd saves four fifths.
  return suitsAmx(geometry) ? ConvChoice{ConvAlgorithm::Amx} : defaultChoiceWithoutAmx(geometry);
}

ConvChoice defaultChoiceWithoutAmx(const ops::ConvGeometry &geometry) {
  if (geometry.isPlain(1))
    return {ConvAlgorithm::Rows};
  if (geometry.isPlain(3))
    return {ConvAlgorithm::Winograd};
  const bool wastesLanes = geometry.groups > 1 && geometry.groupOutputs <= kLine / 4;
  return {wastesLanes ? ConvAlgorithm::Depthwise : ConvAlgorithm::Gather};
}

std::vector<ConvChoice> candidateChoices(const ops::ConvGeometry &geometry) {
  std::vector<ConvChoice> choices;
  for (const ConvAlgorithm algorithm :
       {ConvAlgorithm::Rows, ConvAlgorithm::Winograd, ConvAlgorithm::Gather,
        ConvAlgorithm::Depthwise, ConvAlgorithm::Amx})
    for (const int64_t rowGroups : {0, 2, 4, 8, 16, 32})
      if (const ConvChoice choice{algorithm, rowGroups * kRowGroup}; isLegal(choice, geometry))
        choices.push_back(choice);
  return choices;
}

bool isLegal(const ConvChoice &choice, const ops::ConvGeometry &geometry) {
  if (choice.taskSize < 0 || choice.taskSize > kMaxTaskSize || choice.taskSize % kRowGroup != 0)
    return false;
  switch (choice.algorithm) {
  case ConvAlgorithm::Rows:
    return geometry.isPlain(1) && choice.taskSize == 0;
  case ConvAlgorithm::Winograd:
    return geometry.isPlain(3);
  case ConvAlgorithm::Gather:
    return true;
  case ConvAlgorithm::Depthwise:
    // Its input is stored once for each output of a group.
    return geometry.groups > 1 && geometry.groupOutputs <= kLine / 2;
  case ConvAlgorithm::Amx:
    return suitsAmx(geometry);
  }
  return false;
}

} // namespace npuvae::cpu
