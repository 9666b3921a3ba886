#include "tools/check/tensor_judgement.h"

#include "tools/common/tolerance.h"

#include <algorithm>

namespace npuvae::tool {
namespace {

using Value = PieceOfValues::Value;

double errorOf(const Value &value) {
  const double error = std::abs(double{value.actual} - value.expected);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

/// Errors are measured against the tensor's usual size, or the piece's own where that is larger: a
/// quiet piece may be the small difference of large sums, and a loud one has coarser steps.
bool isWrong(const PieceOfValues &piece, double tensorMeanSquare) {
  Deviation deviation;
  double largest = 0;
  for (const Value &value : piece.values) {
    deviation.add(value.expected, value.actual);
    largest = std::max<double>(largest, std::abs(value.expected));
  }
  const auto count = static_cast<double>(piece.values.size());
  const double signal = std::max(deviation.signal, count * tensorMeanSquare);
  // One large value sets the step of its whole BFP16 block.
  const double twoSteps = largest / 32;
  return !(decibels(signal, deviation.noise) >= kLeastSnrDb &&
           deviation.largestError <=
               std::max(kLargestErrorInRms * std::sqrt(signal / count), twoSteps));
}

} // namespace

TensorJudgement judgeTensor(const device::DeviceTensor &tensor, std::span<const std::byte> expected,
                            std::span<const std::byte> actual) {
  TensorJudgement judgement;
  forEachPiece(tensor, expected, actual, [&](const PieceOfValues &piece) {
    for (const Value &value : piece.values)
      judgement.deviation.add(value.expected, value.actual);
    judgement.values += std::ssize(piece.values);
    judgement.pieces += piece.values.empty() ? 0 : 1;
  });
  if (judgement.deviation.noise == 0)
    return judgement;
  const double meanSquare = judgement.deviation.signal / static_cast<double>(judgement.values);
  forEachPiece(tensor, expected, actual, [&](const PieceOfValues &piece) {
    if (!piece.values.empty() && isWrong(piece, meanSquare))
      judgement.wrong.push_back(std::ranges::max(piece.values, {}, errorOf));
  });
  return judgement;
}

} // namespace npuvae::tool
