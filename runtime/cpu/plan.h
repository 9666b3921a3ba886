// An op list, regrouped into the passes over memory that decode one image of its batch.
#pragma once

#include "ops/op_list.h"
#include "runtime/cpu/kernels/matmul.h"

#include <optional>

namespace npuvae::cpu {

/// An index into Plan::buffers.
using BufferId = size_t;

struct Buffer {
  int64_t bytes;
  /// Empty unless the buffer is a constant.
  std::vector<std::byte> constant;
};

/// A tensor in memory, as BF16 rows of padded(channels). That holds decoded BFP16 exactly.
struct Matrix {
  BufferId buffer;
  int64_t rows;
  int64_t channels;
};

/// The right operand of a product, as fp32.
struct Packed {
  BufferId buffer;
  PackedShape shape;
};

/// Steps work on a few fp32 rows at a time, while those are in the cache.
namespace step {

struct Scale {
  BufferId factors;
};
struct Clamp {
  float min;
  float max;
};
struct Silu {};
struct Tanh {};
struct Softmax {};
struct Add {
  Matrix addend;
};
struct Product {
  Packed right;
  std::optional<BufferId> bias;
};
struct RoundToBf16 {};
struct RoundToBfp16 {};

} // namespace step

using Step = std::variant<step::Scale, step::Clamp, step::Silu, step::Tanh, step::Softmax,
                          step::Add, step::Product, step::RoundToBf16, step::RoundToBfp16>;

/// A tensor that is computed from a stored one as it is read.
struct Source {
  Matrix matrix;
  /// If the matrix is an image that is upsampled before the steps, its width after that.
  std::optional<int64_t> upsampledWidth;
  std::vector<Step> steps;

  template <typename Kind>
  bool has() const {
    return std::ranges::any_of(steps,
                               [](const Step &step) { return std::holds_alternative<Kind>(step); });
  }
};

/// Stores a source.
struct RowStage {
  Source source;
  Matrix result;
};

/// A 3x3 convolution. Neither the source's steps nor its own hold a product.
struct ConvStage {
  Source source;
  int64_t width;
  Packed filters;
  BufferId bias;
  std::vector<Step> steps;
  Matrix result;
};

/// Transforms a convolution's weights. The result is 14 times their size, so it is not kept.
struct FilterStage {
  BufferId weights;
  Packed result;
};

struct PackStage {
  Matrix matrix;
  /// Whether the matrix is [depth, columns], still to be rounded to blocks along the depth.
  /// Otherwise it is [columns, depth].
  bool isTransposed;
  Packed result;
};

/// Measures a GroupNorm's input, which turns the norm into a step::Scale.
struct NormStage {
  Matrix input;
  ops::GroupNorm norm;
  BufferId gammaAndBeta;
  BufferId factors;
};

using Stage = std::variant<RowStage, ConvStage, FilterStage, PackStage, NormStage>;

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;
  Matrix input;
  Matrix output;
};

/// Fuses the ops of a valid list into as few stages as their data flow allows.
Plan makePlan(const ops::OpList &list);

} // namespace npuvae::cpu
