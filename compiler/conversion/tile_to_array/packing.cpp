#include "compiler/conversion/tile_to_array/packing.h"

#include "compiler/dialect/dd/dd.h"
#include "compiler/schedule/sources/convolve.h"
#include "support/bf16.h"

#include <cstring>

namespace npuvae::lowering {
namespace {

using namespace core;

Bytes bytesOf(mlir::Value constant) {
  return constant.getDefiningOp<dd::ConstantOp>().bytes();
}

/// The elements, and then zeros to the end of a plane.
template <typename T>
std::vector<T> elementsOf(mlir::Value constant) {
  const Bytes bytes = bytesOf(constant);
  std::vector<T> elements(roundUp(bytes.size() / sizeof(T), kPlaneChannels));
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

/// The constant is F32 or BF16.
std::vector<float> floatsOf(mlir::Value constant) {
  if (dd::toTensorType(constant.getType()).dtype == ops::DType::F32)
    return elementsOf<float>(constant);
  std::vector<float> values;
  llvm::transform(elementsOf<Bf16>(constant), std::back_inserter(values),
                  std::mem_fn(&Bf16::toFloat));
  return values;
}

class TermPacker {
public:
  TermPacker(mlir::Value input, mlir::Value weights)
      : shape_(tile::WeightShape::of(weights)), blocks_(ceilDiv(shape_.depth, kBlockChannels)),
        parts_(countOf(tile::gridTypeOf(input).parts())),
        weights_{"", dd::toTensorType(weights.getType()), bytesOf(weights)} {}

  /// Leaves untouched what lies beyond the weights.
  void pack(std::byte *to, int64_t corner, int64_t plane, int64_t firstBlock, int64_t count) const {
    const int64_t taps = shape_.taps();
    const int64_t outputs =
        std::min<int64_t>(kPlaneChannels, shape_.outputs - plane * kPlaneChannels);
    for (int64_t index = 0; index < count; ++index) {
      // The weights are a right operand, so of three parts the last is the low one.
      const int64_t summedPlane = (firstBlock + index) / kPlaneBlocks;
      const bool isLow = summedPlane % parts_ == lowIndexOf(schedule::Parts::HighHighLow);
      const std::span<const Bfp16Block> from = weights_.blocks(isLow ? 1 : 0);
      const int64_t block =
          summedPlane / parts_ * kPlaneBlocks + (firstBlock + index) % kPlaneBlocks;
      for (int64_t output = 0; block < blocks_ && output < outputs; ++output) {
        const int64_t row = corner * shape_.outputs + plane * kPlaneChannels + output;
        for (int64_t tap = 0; tap < taps; ++tap)
          std::memcpy(to + ((index * taps + tap) * kPlaneChannels + output) * kBlockBytes,
                      &from[(row * taps + tap) * blocks_ + block], kBlockBytes);
      }
    }
  }

private:
  tile::WeightShape shape_;
  int64_t blocks_;
  int64_t parts_;
  ops::Tensor weights_;
};

} // namespace

Bytes packWeights(tile::ConvolveOp convolve, const schedule::SweepPlan &plan) {
  std::vector<float> bias(plan.passes * plan.tiling.planes * kPlaneChannels);
  for (const mlir::Value constant : convolve.getBiases())
    for (auto [sum, value] : llvm::zip(bias, elementsOf<float>(constant)))
      sum += value;
  llvm::SmallVector<TermPacker, 2> packers;
  for (const auto [input, weights] : llvm::zip_equal(convolve.getInputs(), convolve.getWeights()))
    packers.emplace_back(input, weights);

  Bytes packed;
  const auto packProduct = [&](int64_t corner, int64_t plane) {
    for (const auto [packer, input] : llvm::zip_equal(packers, plan.terms)) {
      for (int64_t block = 0; block < input.blocks; block += input.weightBlocks) {
        const size_t chunk = packed.size();
        packed.resize(chunk + plan.rings.chunk(Fifo::Weights));
        packer.pack(&packed[chunk], corner, plane, block, input.weightBlocks);
        std::memcpy(&packed[packed.size() - kBiasBytes], &bias[plane * kPlaneChannels], kBiasBytes);
      }
    }
  };
  const int64_t parities = plan.sweep.source.get<schedule::Convolve>().doubles ? 2 : 1;
  int64_t chunksPerProduct = 0;
  for (const schedule::TermPlan &input : plan.terms)
    chunksPerProduct += ceilDiv(input.blocks, input.weightBlocks);
  packed.reserve(plan.tiling.planes * plan.passes * parities * parities * chunksPerProduct *
                 plan.rings.chunk(Fifo::Weights));
  for (int64_t planeInPass = 0; planeInPass < plan.tiling.planes; ++planeInPass)
    for (int64_t oddRow = 0; oddRow < parities; ++oddRow)
      for (int64_t pass = 0; pass < plan.passes; ++pass)
        for (int64_t oddColumn = 0; oddColumn < parities; ++oddColumn)
          packProduct(2 * oddRow + oddColumn, pass * plan.tiling.planes + planeInPass);
  return packed;
}

PackingKey packingKeyOf(tile::ConvolveOp convolve, const schedule::SweepPlan &plan) {
  PackingKey key{{},
                 {plan.passes, plan.tiling.planes, plan.rings.chunk(Fifo::Weights),
                  plan.sweep.source.get<schedule::Convolve>().doubles}};
  for (const mlir::ValueRange constants : {convolve.getWeights(), convolve.getBiases()})
    for (const mlir::Value constant : constants)
      llvm::append_values(key.first, constant.getType().getAsOpaquePointer(),
                          constant.getDefiningOp<dd::ConstantOp>().getData().getAsOpaquePointer());
  for (const auto [input, term] : llvm::zip_equal(convolve.getInputs(), plan.terms))
    llvm::append_values(key.second, countOf(tile::gridTypeOf(input).parts()), term.blocks,
                        term.weightBlocks);
  return key;
}

Bytes packTable(tile::TableOp table) {
  const std::vector<float> scales = elementsOf<float>(table.getScale());
  const std::vector<float> shifts = elementsOf<float>(table.getShift());
  std::vector<AffineTable> planes(scales.size() / kPlaneChannels);
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    AffineTable &plane = planes[channel / kPlaneChannels];
    const Bf16 high = Bf16::from(scales[channel]);
    plane.scaleHigh[channel % kPlaneChannels] = high.bits;
    plane.scaleLow[channel % kPlaneChannels] = lowPartOf(scales[channel]).bits;
    plane.shift[channel % kPlaneChannels] = shifts[channel];
  }
  return copyAsBytes(planes);
}

Bytes packGrid(tile::ConstantGridOp grid, const schedule::GridLayout &layout) {
  const auto [pixels, width, channels] = grid.getType().extent();
  const std::vector<Bf16> values = elementsOf<Bf16>(grid.getValues());
  Bytes packed(layout.bytes());
  for (int64_t pixel = 0; pixel < pixels; ++pixel)
    for (int64_t first = 0; first < channels; first += kPlaneChannels)
      std::memcpy(
          &packed[layout.originOffset(0) + pixel / width * layout.rowBytes() +
                  first / kPlaneChannels * layout.planeBytes() + pixel % width * kPixelBytes],
          &values[pixel * channels + first],
          std::min<int64_t>(channels - first, kPlaneChannels) * sizeof(Bf16));
  return packed;
}

Bytes packNormWeights(tile::NormTableOp norm) {
  const std::vector<float> gamma = floatsOf(norm.getGamma()), beta = floatsOf(norm.getBeta());
  Bytes packed(gamma.size() / kPlaneChannels * kMomentsBytes);
  for (size_t first = 0; first < gamma.size(); first += kPlaneChannels) {
    std::byte *plane = &packed[first / kPlaneChannels * kMomentsBytes];
    std::memcpy(plane + offsetof(NormWeights, gamma), &gamma[first], sizeof(NormWeights::gamma));
    std::memcpy(plane + offsetof(NormWeights, beta), &beta[first], sizeof(NormWeights::gamma));
  }
  return packed;
}

} // namespace npuvae::lowering
