// An op list, regrouped into the passes over memory that decode one image of its batch.
#pragma once

#include "meta/bundle/model_interface.h"
#include "ops/simd/matmul.h"
#include "runtime/cpu/conv_choice.h"
#include "runtime/cpu/kernels/bf16_product.h"

#include <optional>

namespace npuvae::cpu {

/// An index into Plan::buffers.
using BufferId = size_t;

struct Buffer {
  int64_t bytes;
  /// Empty unless the buffer is a constant.
  std::vector<std::byte> constant;
  /// An earlier buffer, at least as large, whose place this one takes.
  std::optional<BufferId> overwrites;
  /// Nothing else may ever have its place, and what it overwrites is settled.
  bool isState = false;
};

/// A tensor in memory, as BF16 rows of padded(channels). That holds decoded BFP16 exactly.
/// A spare line follows, so that a vector may be loaded from any channel.
struct Matrix {
  BufferId buffer;
  int64_t rows;
  int64_t channels;
  /// If so, each row of high parts is followed by one of low parts.
  bool isSplit = false;

  int64_t stride() const { return (isSplit ? 2 : 1) * padded(channels); }
};

/// The right operand of a product: fp32, or BF16 for a unit that multiplies that.
struct Packed {
  BufferId buffer;
  PackedShape shape;
  bf16::Unit unit = bf16::Unit::None;
  /// A low part counts as a second tap on the same row.
  int64_t bf16Parts = 1;

  bf16::RightShape bf16Shape() const { return {shape.depth, shape.columns, bf16Parts}; }
};

/// Steps work on a few fp32 rows at a time, while those are in the cache.
namespace step {

struct Scale {
  BufferId factors;
};
struct Softmax {};
struct Binary {
  ops::Binary function;
  Matrix other;
};
struct Product {
  Packed right;
  std::optional<BufferId> bias;
};
struct Exp {};
/// Appends zeros to each row.
struct Widen {
  int64_t channels;
};
struct RoundToBf16 {
  bool isSplit = false;
};
struct RoundToBfp16 {
  bool isSplit = false;
};

} // namespace step

using Step =
    std::variant<step::Scale, ops::Pointwise, ops::PixelNorm, step::Softmax, step::Exp,
                 step::Binary, step::Product, step::Widen, step::RoundToBf16, step::RoundToBfp16>;

/// Makes a block of pixels from each pixel of a stored image.
struct Enlargement {
  ops::DepthToSpace block;
  int64_t storedWidth;
  /// This is the width after enlarging.
  int64_t width;
  int64_t channels;
  /// Otherwise each pixel of a block has channels of its own.
  bool repeats;
};

/// A tensor that is computed from a stored one as it is read.
struct Source {
  Matrix matrix;
  /// Comes before the steps.
  std::optional<Enlargement> enlargement;
  std::vector<Step> steps;

  /// What the first step gets.
  int64_t channels() const { return enlargement ? enlargement->channels : matrix.channels; }

  /// Whether each 2x2 block of pixels is still the same after the steps.
  bool repeatsPixels() const { return enlargement && enlargement->repeats && !has<step::Binary>(); }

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

/// A 3x3 convolution by Winograd's algorithm. Neither the source's steps nor its own hold a
/// product.
struct ConvStage {
  Source source;
  int64_t width;
  /// Zero leaves it to the job.
  int64_t tilesPerTask;
  Packed filters;
  BufferId bias;
  std::vector<Step> steps;
  Matrix result;
};

/// A convolution with one group, whose source gives BF16 values. As in a ConvStage, no step is a
/// product.
struct AmxStage {
  Source source;
  int64_t inputRows;
  /// A 1x1 convolution takes all pixels as one line.
  int64_t inputWidth;
  ops::ConvGeometry geometry;
  /// Whether an upsampling between the source and a plain 3x3 convolution is folded into it.
  bool doubles;
  /// Zero leaves it to the job.
  int64_t pixelsPerTask;
  bf16::Unit unit;
  /// Whether weights that have more bits than BF16 lose them.
  bool roundsWeights;
  /// The BF16 parts of each weight, and the shape of each corner's weights with them.
  int64_t parts;
  bf16::RightShape shape;
  BufferId weights;
  BufferId bias;
  std::vector<Step> steps;
  Matrix result;

  int64_t scale() const { return doubles ? 2 : 1; }
  int64_t corners() const { return scale() * scale(); }
};

/// A convolution by Gather or Depthwise. Its steps hold no product.
struct DirectStage {
  Matrix input;
  int64_t inputWidth;
  ops::ConvGeometry geometry;
  ConvChoice choice;
  BufferId weights;
  BufferId bias;
  /// A row of the input that lies in the padding.
  BufferId zeros;
  std::vector<Step> steps;
  Matrix result;
};

/// Puts each input of a grouped convolution under the outputs that it adds to, for Depthwise.
/// A pixel becomes a padded row of outputs for each input channel of a group.
struct SpreadStage {
  Matrix input;
  ops::ConvGeometry geometry;
  Matrix result;
};

/// Copies rows and columns of a stored image.
struct GatherStage {
  Matrix input;
  int64_t inputWidth;
  ops::GatherPixels gather;
  Matrix result;
};

/// Transforms a convolution's weights. The result has 28 bytes for each of them.
struct FilterStage {
  BufferId weights;
  /// A weight has two parts if it is split, and one otherwise.
  int64_t parts;
  Packed result;
};

struct PackStage {
  Matrix matrix;
  /// If set, the matrix is [depth, columns], still to be rounded to blocks along the depth.
  /// Otherwise it is [columns, depth].
  std::optional<step::RoundToBfp16> transposedRounding;
  Packed result;
};

/// Measures a GroupNorm's input, which turns the norm into a step::Scale.
struct NormStage {
  Matrix input;
  ops::GroupNorm norm;
  BufferId gammaAndBeta;
  BufferId factors;
};

/// Throws unless a new state is finite, and copies it if `to` is another buffer.
struct CarryStage {
  Matrix from;
  Matrix to;
  size_t output;
};

struct AttentionStage {
  Matrix queries;
  Matrix keys;
  Matrix values;
  ops::LinearAttention attention;
  Matrix result;

  /// The channels of one head.
  int64_t depth() const { return result.channels / attention.heads; }
};

using Stage = std::variant<RowStage, ConvStage, AmxStage, DirectStage, SpreadStage, GatherStage,
                           FilterStage, PackStage, NormStage, CarryStage, AttentionStage>;

struct Plan {
  std::vector<Buffer> buffers;
  /// These run once, before any decode. Each turns a constant that nothing else reads into a
  /// buffer that lasts.
  std::vector<Stage> preparations;
  std::vector<Stage> stages;
  std::vector<Matrix> inputs;
  std::vector<Matrix> outputs;
  /// The outputs of these are read by a CarryStage, and not by the host.
  std::vector<meta::State> state;
};

/// Fuses the ops of a valid list into as few stages as their data flow allows. Throws on a choice
/// that is not legal.
Plan makePlan(const ops::OpList &list, const ConvChoices &choices = {});

} // namespace npuvae::cpu
