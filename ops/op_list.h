// The typed form of the dd_meta op list: what the compiler writes and the cpu back end runs.
#pragma once

#include "ops/bfp16.h"
#include "ops/index_runs.h"
#include "ops/pointwise.h"
#include "support/shape.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace npuvae::ops {

enum class DType : uint8_t {
  F32,
  Bf16,
  /// Blocks run along the last axis.
  Bfp16,
  /// Blocks run along the axis before the last, which is how a product's right operand
  /// [depth, columns] is summed. meta.json spells it like Bfp16; the op tells them apart.
  Bfp16Transposed,
};

/// An activation is an image [batch, height, width, channels] or tokens [batch, count, channels].
struct TensorType {
  DType dtype;
  Shape shape;
  /// A split value is the sum of a high part, which is the plain rounding, and a low part, which is
  /// what that leaves, rounded likewise. So it has about twice the significant bits.
  bool isSplit = false;

  int64_t parts() const { return isSplit ? 2 : 1; }

  friend bool operator==(const TensorType &, const TensorType &) = default;
};

// Every op computes in fp32 and rounds its result to BF16, to nearest even. A BFP16 result is
// then encoded from those BF16 values, and may list extra channels, which are zero. A result may
// regroup the pixels of an image as tokens or the reverse (Conv, Upsample, DepthToSpace and
// GatherPixels excepted).
//
// A product of a split input needs a split second operand too. A product of a plain input uses only
// the high part of split weights; their low part lets a back end fold them and still round once.
// Split BF16 is written by a product or given as the input, and read by Convert or Softmax. None of
// those ops then regroups the pixels.

/// BF16_to_BFP16.
struct Convert {};

/// IConv_noqdq and Conv1x1_noqdq, with ONNX's meaning; ops/conv_geometry.h does the arithmetic.
/// The input is BFP16, and its blocks take no notice of the groups.
/// Constants: Bfp16 weights [out, kernel height, kernel width, in / groups], F32 bias [out].
struct Conv {
  /// Down, then across.
  std::array<int64_t, 2> strides = {1, 1};
  std::array<int64_t, 2> dilations = {1, 1};
  /// Zeros at the top, left, bottom and right. By default, as many as keep the size at stride 1,
  /// with an odd one at the end.
  std::optional<std::array<int64_t, 4>> pads;
  int64_t groups = 1;
};

/// GroupNorm_noqdq. Constants: gamma and beta, both Bf16 or both F32, [channels].
struct GroupNorm {
  int64_t groups;
  float epsilon;
  bool silu;
};

/// PixelNorm_noqdq: divides each pixel by sqrt(the mean square of its channels + epsilon).
struct PixelNorm {
  float epsilon;
  /// Whether the channels' mean is taken off first, as in a LayerNorm.
  bool centers;
};

/// Affine_noqdq: x * scale + shift. Constants: F32 scale and shift [channels].
struct Affine {};

/// MatMul_noqdq, or MatMul_Transpose_noqdq where the result is Bfp16Transposed. The input is
/// BFP16. Constants: Bfp16Transposed weights [in, out], F32 bias [out].
struct MatMul {};

/// ActMatmul_noqdq, of BFP16 tokens [batch, rows, depth or more] and either Bfp16
/// [batch, columns, depth] (queries and keys) or Bfp16Transposed [batch, depth, columns] (values).
struct ActMatmul {};

/// Softmax_noqdq, over the channels.
struct Softmax {};

/// NNI_noqdq: nearest-neighbour upsampling of an image by 2.
struct Upsample {};

/// DepthToSpace_noqdq: makes a block of pixels from each BF16 pixel, whose channels are
/// [block row][block column][channel]. The result's shape may cut off the last rows and columns.
struct DepthToSpace {
  int64_t blockHeight;
  int64_t blockWidth;
};

/// GatherPixels_noqdq: these rows and columns of a BF16 image. It pads, crops, flips and repeats.
struct GatherPixels {
  IndexRuns rows;
  IndexRuns columns;
};

/// Exp_noqdq. It is no Pointwise, since the array has no kernel for it and takes several sweeps.
struct Exp {};

/// LinearAttention_noqdq, of BF16 queries, keys and values of one shape. Each head has a run of the
/// channels. A token's result is the sum of all tokens' values, each weighted by
/// relu(query) . relu(key), over epsilon plus the sum of those weights.
struct LinearAttention {
  static constexpr int64_t kMaxChannels = 4096;

  int64_t heads;
  float epsilon;
};

using OpParams =
    std::variant<Convert, Conv, GroupNorm, Pointwise, Binary, Affine, MatMul, ActMatmul, Softmax,
                 Upsample, DepthToSpace, GatherPixels, Exp, PixelNorm, LinearAttention>;

/// An index into OpList::tensors.
using TensorId = size_t;

struct Tensor {
  std::string name;
  TensorType type;
  /// A constant's bytes, empty for an activation. BFP16 constants hold whole blocks along the
  /// blocked axis, which changes fastest: [out][ky][kx][in / 8] and [out][in / 8]. All the high
  /// parts of a split one come before all the low parts.
  std::vector<std::byte> data;

  template <typename T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T *>(data.data()), data.size() / sizeof(T)};
  }

  /// The tensor is a BFP16 constant. Part 0 is the high one, and 1 the low one.
  std::span<const Bfp16Block> blocks(int64_t part) const {
    const size_t count = elements<Bfp16Block>().size() / type.parts();
    return elements<Bfp16Block>().subspan(part * count, count);
  }
};

struct Op {
  std::string name;
  OpParams params;
  std::vector<TensorId> inputs;
  std::vector<TensorId> constants;
  TensorId output;
};

/// Ops in run order, from BF16 inputs, which may be split, to BF16 outputs. All of these have one
/// batch size. Each output is the result of an op of its own, and later ops may read it.
struct OpList {
  std::vector<Tensor> tensors;
  std::vector<Op> ops;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  bool isOutput(TensorId tensor) const { return std::ranges::count(outputs, tensor) != 0; }

  std::vector<Shape> shapesOf(const std::vector<TensorId> &ids) const {
    std::vector<Shape> shapes(ids.size());
    std::ranges::transform(ids, shapes.begin(),
                           [&](TensorId id) { return tensors[id].type.shape; });
    return shapes;
  }
};

} // namespace npuvae::ops
