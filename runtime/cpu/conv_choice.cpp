#include "runtime/cpu/conv_choice.h"

#include "ops/simd/matmul.h"

namespace npuvae::cpu {
namespace {

/// A task's scratch grows with its size, so a stored choice must not ask for just any.
constexpr int64_t kMaxTaskSize = 64 * kRowGroup;

} // namespace

ConvChoice defaultChoice(const ops::ConvGeometry &geometry) {
  if (geometry.isPlain(1))
    return {ConvAlgorithm::Rows};
  if (geometry.isPlain(3))
    return {ConvAlgorithm::Winograd};
  const bool wastesLanes = geometry.groups > 1 && geometry.groupOutputs <= kLine / 4;
  return {wastesLanes ? ConvAlgorithm::Depthwise : ConvAlgorithm::Gather};
}

std::vector<ConvChoice> candidateChoices(const ops::ConvGeometry &geometry) {
  std::vector<ConvChoice> choices;
  for (const ConvAlgorithm algorithm : {ConvAlgorithm::Rows, ConvAlgorithm::Winograd,
                                        ConvAlgorithm::Gather, ConvAlgorithm::Depthwise})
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
  }
  return false;
}

} // namespace npuvae::cpu
