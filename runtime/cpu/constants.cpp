#include "runtime/cpu/constants.h"

#include "ops/bfp16.h"
#include "ops/simd/winograd.h"

namespace npuvae::cpu {
namespace {

/// Puts each weight at `indexOf(out, tap, in)`, as a T. Input channels past the shape's depth
/// would only meet zeros, and are dropped. A float takes in a low part, and a BF16 has its own
/// `toLowPart` further on.
template <typename T, typename IndexOf>
Buffer scatterWeights(const Weights &weights, const PackedShape &shape, int64_t taps, int64_t size,
                      IndexOf indexOf, int64_t toLowPart = 0) {
  Buffer buffer = zeros<T>(size);
  for (int64_t part = 0; part < weights.parts; ++part) {
    auto *to = reinterpret_cast<T *>(buffer.constant.data()) + part * toLowPart;
    const std::span blocks = weights.tensor->blocks(part);
    const int64_t blocksPerRow = std::ssize(blocks) / (shape.columns * taps);
    for (int64_t row = 0; row < shape.columns * taps; ++row) {
      const std::vector<float> values = decodeBfp16Rows(
          blocks.subspan(row * blocksPerRow, blocksPerRow), blocksPerRow * Bfp16Block::kValues);
      for (int64_t in = 0; in < shape.depth; ++in) {
        T &place = to[indexOf(row / taps, row % taps, in)];
        if constexpr (std::is_same_v<T, Bf16>)
          place = Bf16::from(values[in]);
        else
          place += values[in];
      }
    }
  }
  return buffer;
}

} // namespace

Buffer makeChannelRows(const ops::OpList &list, std::span<const ops::TensorId> constants) {
  const int64_t width = padded(list.tensors[constants[0]].type.shape[0]);
  Buffer buffer = zeros<float>(std::ssize(constants) * width);
  auto *row = reinterpret_cast<float *>(buffer.constant.data());
  for (const ops::TensorId id : constants) {
    const ops::Tensor &constant = list.tensors[id];
    if (constant.type.dtype == ops::DType::F32)
      std::ranges::copy(constant.elements<float>(), row);
    else
      std::ranges::transform(constant.elements<Bf16>(), row, &Bf16::toFloat);
    row += width;
  }
  return buffer;
}

Buffer makeWeightMatrix(const Weights &weights, const PackedShape &shape) {
  const int64_t width = weights.parts * padded(shape.depth);
  return scatterWeights<Bf16>(
      weights, shape, 1, shape.columns * width,
      [=](int64_t out, int64_t, int64_t in) { return out * width + in; }, padded(shape.depth));
}

Buffer makeFilterTaps(const Weights &weights, const PackedShape &shape) {
  using winograd::BlockLine, winograd::kTaps;
  const int64_t perPart = BlockLine::countPerPart(shape);
  Buffer buffer = zeros<BlockLine>(weights.parts * perPart);
  for (int64_t part = 0; part < weights.parts; ++part) {
    auto *lines = reinterpret_cast<BlockLine *>(buffer.constant.data()) + part * perPart;
    const std::span blocks = weights.tensor->blocks(part);
    const int64_t blocksPerTap = std::ssize(blocks) / (shape.columns * kTaps);
    for (int64_t out = 0; out < shape.columns; ++out) {
      for (int64_t in = 0; in < shape.depth; in += Bfp16Block::kValues) {
        for (int64_t tap = 0; tap < kTaps; ++tap) {
          const Bfp16Block &block =
              blocks[(out * kTaps + tap) * blocksPerTap + in / Bfp16Block::kValues];
          BlockLine &line = lines[BlockLine::indexOf(shape, out, in) + tap];
          line.exponents[out % kLine] = block.exponent;
          for (int value = 0; value < Bfp16Block::kValues; ++value)
            line.mantissas[value][out % kLine] = block.mantissas[value];
        }
      }
    }
  }
  return buffer;
}

Buffer makeGroupMatrices(const Weights &weights, const ops::ConvGeometry &geometry) {
  const int64_t depth = geometry.groupDepth, panel = panelWidth();
  const PackedShape group{geometry.taps() * depth, geometry.groupOutputs};
  return scatterWeights<float>(weights, {depth, geometry.outputs()}, geometry.taps(),
                               geometry.groups * group.size(),
                               [=](int64_t out, int64_t tap, int64_t in) {
                                 return out / group.columns * group.size() +
                                        group.offset(tap * depth + in, out % group.columns, panel);
                               });
}

Buffer makeDepthwiseTaps(const Weights &weights, const ops::ConvGeometry &geometry) {
  const PackedShape shape{geometry.groupDepth, geometry.outputs()};
  const int64_t taps = geometry.taps();
  return scatterWeights<float>(
      weights, shape, taps, taps * shape.size(), [=](int64_t out, int64_t tap, int64_t in) {
        return ((out / kLine * taps + tap) * shape.depth + in) * kLine + out % kLine;
      });
}

Buffer makeGroupBiases(const ops::Tensor &bias, const ops::ConvGeometry &geometry) {
  const int64_t outputs = geometry.groupOutputs;
  Buffer buffer = zeros<float>(geometry.groups * padded(outputs));
  for (int64_t group = 0; group < geometry.groups; ++group)
    std::ranges::copy(bias.elements<float>().subspan(group * outputs, outputs),
                      reinterpret_cast<float *>(buffer.constant.data()) + group * padded(outputs));
  return buffer;
}

Buffer makeZeroRow(const Matrix &matrix) {
  return zeros<Bf16>(matrix.stride() + kLine);
}

} // namespace npuvae::cpu
