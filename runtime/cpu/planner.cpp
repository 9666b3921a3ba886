// Fusion by laziness: an op extends the pending stage of its input, and a stage is emitted only
// when its result has to be in memory.
#include "ops/op_rules.h"
#include "ops/simd/winograd.h"
#include "runtime/cpu/amx_weights.h"
#include "runtime/cpu/constants.h"
#include "runtime/cpu/in_place.h"
#include "runtime/cpu/plan.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/overloaded.h"

#include <functional>
#include <map>
#include <set>

namespace npuvae::cpu {
namespace {

using ops::Op;
using ops::TensorId;

/// A layer that is not wide keeps every rounding.
bool isWide(int64_t inputChannels, int64_t outputChannels) {
  constexpr int64_t kNarrow = 64;
  return std::min(inputChannels, outputChannels) > kNarrow;
}

/// Split blocks lose at most 2^-14 of their largest value. That is no more than Winograd's
/// algorithm or weights in BF16 then do.
void skipSplitRounding(Source &source) {
  if (!source.steps.empty())
    if (const auto *round = std::get_if<step::RoundToBfp16>(&source.steps.back());
        round && round->isSplit)
      source.steps.pop_back();
}

/// Whether all weights may be kept in the form that fp32 products read. Keeping only some would
/// cost a large decoder the whole allowance, and spare it little.
bool hasRoomForPreparedWeights(const ops::OpList &list) {
  constexpr uint32_t kDefaultMegabytes = 64;
  std::map<TensorId, int64_t> floats;
  for (const Op &op : list.ops) {
    const bool isConv = std::holds_alternative<ops::Conv>(op.params);
    if (!isConv && !std::holds_alternative<ops::MatMul>(op.params))
      continue;
    const int64_t outputs = list.tensors[op.constants[1]].type.shape[0];
    const int64_t count =
        elementCount(list.tensors[op.constants[0]].type.shape) / outputs * padded(outputs);
    const bool isFilter = isConv && ops::geometryOf(list, op).isPlain(3);
    floats[op.constants[0]] = isFilter ? count / winograd::kTaps * winograd::kPoints : count;
  }
  int64_t bytes = 0;
  for (const auto &[tensor, count] : floats)
    bytes += count * int64_t{sizeof(float)};
  return bytes <= bytesFromMegabytesIn("NPUVAE_PREPARED_WEIGHTS_MB", kDefaultMegabytes);
}

/// The ops in their order, except that a Binary comes right after its later operand, and so does a
/// function of a tensor that nothing else reads. Where a layer has several frames, each frame's sum
/// is then finished before the next one's takes memory.
std::vector<std::reference_wrapper<const Op>>
withSumsFinishedEarly(const ops::OpList &list, const std::vector<int> &readers) {
  std::vector<size_t> turnOf(list.tensors.size());
  size_t turn = 0;
  for (const Op &op : list.ops) {
    turnOf[op.output] = ++turn;
    const bool isFunction = std::holds_alternative<ops::Pointwise>(op.params) ||
                            std::holds_alternative<ops::PixelNorm>(op.params);
    if (std::holds_alternative<ops::Binary>(op.params) ||
        (isFunction && readers[op.inputs[0]] == 1))
      if (const size_t ready = std::max(turnOf[op.inputs.front()], turnOf[op.inputs.back()]);
          ready > 0)
        turnOf[op.output] = ready;
  }
  std::vector<std::reference_wrapper<const Op>> order(list.ops.begin(), list.ops.end());
  std::ranges::sort(order, {}, [&](const Op &op) { return std::pair(turnOf[op.output], &op); });
  return order;
}

/// A stage that lacks only the buffer of its result.
struct Pending {
  std::variant<RowStage, ConvStage, AmxStage, DirectStage> stage;

  Matrix &result() {
    return std::visit([](auto &work) -> Matrix & { return work.result; }, stage);
  }

  bool isRowwise() const {
    return std::visit([](const auto &work) { return rowwiseSource(work) != nullptr; }, stage);
  }

  Pending then(const Step &step) && {
    std::visit(Overloaded{[&](RowStage &rows) { rows.source.steps.push_back(step); },
                          [&](auto &conv) { conv.steps.push_back(step); }},
               stage);
    return std::move(*this);
  }
};

class Planner {
public:
  Planner(const ops::OpList &list, const ConvChoices &choices)
      : list_(list), choices_(choices), readers_(list.tensors.size()),
        hasRoom_(hasRoomForPreparedWeights(list)) {
    for (const Op &op : list.ops)
      for (const TensorId input : op.inputs)
        ++readers_[input];
  }

  Plan run() && {
    for (const TensorId input : list_.inputs) {
      const auto &[dtype, shape, isSplit] = typeOf(input);
      stored_[input] = plan_.inputs.emplace_back(
          allocateMatrix(ops::rowCount(shape) / shape[0], shape.back(), isSplit));
    }
    for (const Op &op : withSumsFinishedEarly(list_, readers_)) {
      Pending result = std::visit([&](const auto &params) { return lower(params, op); }, op.params);
      const ops::TensorType &type = typeOf(op.output);
      // A transposed result is rounded to blocks when it is packed.
      if (type.dtype == ops::DType::Bfp16)
        result = std::move(result).then(step::RoundToBfp16{type.isSplit});
      // Blocks of BF16 values are BF16 values again, split or not.
      const bool isConversion = std::holds_alternative<ops::Convert>(op.params);
      result.result().isSplit = isConversion ? typeOf(op.inputs[0]).isSplit
                                             : type.isSplit && type.dtype == ops::DType::Bf16;
      if (result.result().isSplit)
        beyondBf16_.insert(op.output);
      if (!stored_.contains(op.output))
        pending_.emplace(op.output, std::move(result));
      if (readers_[op.output] > 1 || list_.isOutput(op.output))
        store(op.output);
    }
    for (const TensorId output : list_.outputs)
      plan_.outputs.push_back(store(output));
    overwriteDeadTensors(plan_);
    return std::move(plan_);
  }

private:
  Pending lower(ops::Convert, const Op &op) { return take(op.inputs[0]); }

  Pending lower(const ops::Pointwise &function, const Op &op) {
    Pending input = take(op.inputs[0]);
    if (ops::isSiluAlreadyApplied(list_, op))
      return input;
    Pending result = std::move(input).then(function);
    // Relu gives BF16 values as they are.
    return function.kind == ops::PointwiseKind::Relu ? std::move(result)
                                                     : rounded(std::move(result));
  }

  Pending lower(ops::Softmax, const Op &op) {
    return rounded(take(op.inputs[0]).then(step::Softmax{}));
  }

  Pending lower(const ops::PixelNorm &norm, const Op &op) {
    return rounded(take(op.inputs[0]).then(norm));
  }

  Pending lower(ops::Affine, const Op &op) {
    return rounded(take(op.inputs[0]).then(step::Scale{add(makeChannelRows(list_, op.constants))}));
  }

  Pending lower(ops::Binary function, const Op &op) {
    // A shortcut is stored first, since it can take its input's place.
    const auto rank = [&](TensorId tensor) {
      const auto found = pending_.find(tensor);
      return found == pending_.end() ? 0 : found->second.isRowwise() ? 1 : 2;
    };
    const size_t extended = rank(op.inputs[1]) >= std::max(rank(op.inputs[0]), 1) ? 1 : 0;
    const Matrix other = store(op.inputs[1 - extended]);
    return rounded(take(op.inputs[extended]).then(step::Binary{function, other}));
  }

  Pending lower(ops::Upsample, const Op &op) { return enlarge(op, {2, 2}, /*repeats=*/true); }

  Pending lower(ops::DepthToSpace block, const Op &op) {
    return enlarge(op, block, /*repeats=*/false);
  }

  Pending lower(ops::Exp, const Op &op) { return rounded(take(op.inputs[0]).then(step::Exp{})); }

  Pending lower(const ops::GatherPixels &gather, const Op &op) {
    const Matrix input = store(op.inputs[0]);
    const Matrix result =
        allocateMatrix(gather.rows.size() * gather.columns.size(), input.channels);
    plan_.stages.emplace_back(GatherStage{input, typeOf(op.inputs[0]).shape[2], gather, result});
    return alreadyStored(op, result);
  }

  Pending lower(ops::LinearAttention attention, const Op &op) {
    const Matrix queries = store(op.inputs[0]), keys = store(op.inputs[1]),
                 values = store(op.inputs[2]);
    const Matrix result = allocateMatrix(queries.rows, queries.channels);
    plan_.stages.emplace_back(AttentionStage{queries, keys, values, attention, result});
    return alreadyStored(op, result);
  }

  /// For an op whose stage has written BF16. A result in that format needs no second copy.
  Pending alreadyStored(const Op &op, const Matrix &result) {
    if (typeOf(op.output).dtype == ops::DType::Bf16)
      stored_[op.output] = result;
    return {RowStage{{result}, {.rows = result.rows, .channels = result.channels}}};
  }

  Pending enlarge(const Op &op, ops::DepthToSpace block, bool repeats) {
    const Matrix small = store(op.inputs[0]);
    const Shape &from = typeOf(op.inputs[0]).shape, &to = typeOf(op.output).shape;
    const int64_t channels = from[3] / (repeats ? 1 : block.blockHeight * block.blockWidth);
    return {RowStage{{small, Enlargement{block, from[2], to[2], channels, repeats}},
                     {.rows = to[1] * to[2], .channels = channels}}};
  }

  Pending lower(const ops::GroupNorm &norm, const Op &op) {
    const Matrix input = store(op.inputs[0]);
    const BufferId factors = allocate<float>(2 * padded(input.channels));
    plan_.stages.emplace_back(
        NormStage{input, norm, add(makeChannelRows(list_, op.constants)), factors});
    Pending normal = take(op.inputs[0]).then(step::Scale{factors});
    return rounded(norm.silu ? std::move(normal).then(ops::Pointwise{ops::PointwiseKind::Silu})
                             : std::move(normal));
  }

  Pending lower(ops::MatMul, const Op &op) {
    return weightedProduct(op, typeOf(op.constants[0]).shape[0]);
  }

  Pending lower(ops::ActMatmul, const Op &op) {
    const auto &[dtype, shape, isSplit] = typeOf(op.inputs[1]);
    const bool isTransposed = dtype == ops::DType::Bfp16Transposed;
    const Matrix right = store(op.inputs[1]);
    RowStage left = takeRows(op.inputs[0]);
    const int64_t depth =
        std::min(left.result.channels, isTransposed ? right.rows : right.channels);
    const Packed packed = inEachDecode(
        PackStage{right, isTransposed ? std::optional(step::RoundToBfp16{isSplit}) : std::nullopt,
                  packedForm({depth, shape[isTransposed ? 2 : 1]}, unitFor(op), right.isSplit)});
    return product(op, std::move(left), {packed});
  }

  Pending lower(const ops::Conv &, const Op &op) {
    const ops::ConvGeometry geometry = ops::geometryOf(list_, op);
    const auto chosen = choices_.find(op.output);
    ConvChoice choice = chosen == choices_.end() ? defaultChoice(geometry) : chosen->second;
    if (!isLegal(choice, geometry))
      throw Error("op '{}': the algorithm chosen for it cannot compute it", op.name);
    if (choice.algorithm == ConvAlgorithm::Amx) {
      if (unitFor(op) != bf16::Unit::None)
        return amxConv(op, geometry, choice.taskSize);
      choice = defaultChoiceWithoutAmx(geometry);
    }
    if (choice.algorithm == ConvAlgorithm::Rows)
      return weightedProduct(op, geometry.depth());
    return choice.algorithm == ConvAlgorithm::Winograd ? winogradConv(op, choice.taskSize)
                                                       : directConv(op, geometry, choice);
  }

  Pending directConv(const Op &op, const ops::ConvGeometry &geometry, ConvChoice choice) {
    Matrix input = widened(store(op.inputs[0]), geometry.depth());
    // Depthwise reads no low parts.
    if (input.isSplit)
      choice.algorithm = ConvAlgorithm::Gather;
    const bool gathers = choice.algorithm == ConvAlgorithm::Gather;
    if (!gathers && geometry.groupDepth * geometry.groupOutputs > 1) {
      const Matrix spread =
          allocateMatrix(input.rows, geometry.groupDepth * padded(geometry.outputs()));
      plan_.stages.emplace_back(SpreadStage{input, geometry, spread});
      input = spread;
    }
    const Weights weights = weightsOf(op);
    const Shape &result = typeOf(op.output).shape;
    return roundedProduct(
        op, {DirectStage{
                .input = input,
                .inputWidth = typeOf(op.inputs[0]).shape[2],
                .geometry = geometry,
                .choice = choice,
                .weights = addOnce(weights, gathers ? "group matrices" : "depthwise taps",
                                   {geometry.groups},
                                   [&] {
                                     return gathers ? makeGroupMatrices(weights, geometry)
                                                    : makeDepthwiseTaps(weights, geometry);
                                   }),
                .bias = gathers ? add(makeGroupBiases(list_.tensors[op.constants[1]], geometry))
                                : addBias(op),
                .zeros = add(makeZeroRow(input)),
                .result = {.rows = result[1] * result[2], .channels = geometry.outputs()}}});
  }

  /// Stores a BFP16 tensor's extra channels after all, if a convolution reaches into them.
  Matrix widened(const Matrix &matrix, int64_t channels) {
    if (channels <= matrix.channels)
      return matrix;
    const Matrix wide = allocateMatrix(matrix.rows, channels, matrix.isSplit);
    plan_.stages.emplace_back(RowStage{{matrix, {}, {step::Widen{channels}}}, wide});
    return wide;
  }

  Pending winogradConv(const Op &op, int64_t tilesPerTask) {
    const Weights weights = weightsOf(op);
    const Shape &extents = weights.tensor->type.shape;
    RowStage input = takeRowsWithoutProduct(op.inputs[0]);
    if (isWide(extents[3], extents[0]))
      skipSplitRounding(input.source);
    const PackedShape shape{std::min(input.result.channels, extents[3]), extents[0]};
    const BufferId taps = addOnce(weights, "filter taps", {shape.depth},
                                  [&] { return makeFilterTaps(weights, shape); });
    const Packed filters = prepare(taps, FilterStage{taps, weights.parts, {.shape = shape}});
    return roundedProduct(
        op, {ConvStage{.source = input.source,
                       .width = typeOf(op.output).shape[2],
                       .tilesPerTask = tilesPerTask,
                       .filters = filters,
                       .bias = addBias(op),
                       .result = {.rows = input.result.rows, .channels = shape.columns}}});
  }

  Pending amxConv(const Op &op, const ops::ConvGeometry &geometry, int64_t pixelsPerTask) {
    const Weights weights = weightsOf(op);
    RowStage input = takeRowsWithoutProduct(op.inputs[0]);
    Source &source = input.source;
    const bool doubles = geometry.isPlain(3) && source.repeatsPixels();
    if (doubles)
      source.enlargement.reset();
    // A second part doubles the products. In a narrow layer they are a small share of the time.
    const bool exceedsBf16 = weights.parts > 1 || doubles;
    const bool roundsWeights = exceedsBf16 && isWide(geometry.depth(), geometry.outputs());
    const int64_t parts = exceedsBf16 && !roundsWeights ? 2 : 1;
    if (roundsWeights)
      skipSplitRounding(source);
    const Shape &result = typeOf(op.output).shape;
    AmxStage stage{.source = source,
                   .inputRows = input.result.rows / (doubles ? 4 : 1),
                   .inputWidth = geometry.isPlain(1)
                                     ? input.result.rows
                                     : typeOf(op.inputs[0]).shape[2] / (doubles ? 2 : 1),
                   .geometry = geometry,
                   .doubles = doubles,
                   .pixelsPerTask = pixelsPerTask,
                   .unit = unitFor(op),
                   .roundsWeights = roundsWeights,
                   .parts = parts,
                   .shape = {std::min(input.result.channels, geometry.depth()), geometry.outputs(),
                             parts * (doubles ? 4 : geometry.taps())},
                   .bias = addBias(op),
                   .result = {.rows = result[1] * result[2], .channels = geometry.outputs()}};
    stage.weights = addOnce(weights, "amx", {stage.shape.depth, doubles, parts},
                            [&] { return makeAmxWeights(weights, stage); });
    return roundedProduct(op, {std::move(stage)});
  }

  /// A BFP16 tensor's extra channels are zero. They are never stored, and products stop short.
  Pending weightedProduct(const Op &op, int64_t depth) {
    RowStage left = takeRows(op.inputs[0]);
    const PackedShape shape{std::min(left.result.channels, depth),
                            typeOf(op.constants[1]).shape[0]};
    const Weights weights = weightsOf(op);
    const bool isSplit = weights.parts > 1;
    // As on AMX. An attention's projections keep both parts, since a softmax magnifies their
    // errors.
    const bool roundsWeights = isSplit && unitFor(op) != bf16::Unit::None &&
                               std::holds_alternative<ops::Conv>(op.params) &&
                               isWide(shape.depth, shape.columns);
    if (roundsWeights)
      skipSplitRounding(left.source);
    const Packed form = packedForm(shape, unitFor(op), isSplit && !roundsWeights);
    const BufferId rows =
        addOnce(weights, "matrix", {shape.depth, fmt::underlying(form.unit), form.bf16Parts},
                [&] { return makeWeightMatrix(weights, shape); });
    const Matrix matrix{rows, shape.columns, shape.depth, isSplit};
    return product(op, std::move(left), {prepare(rows, PackStage{matrix, {}, form}), addBias(op)});
  }

  Weights weightsOf(const Op &op) const {
    return {&list_.tensors[op.constants[0]], ops::weightPartsUsed(list_, op)};
  }

  Pending product(const Op &op, RowStage left, const step::Product &product) const {
    left.result.channels = product.right.shape.columns;
    return roundedProduct(op, Pending{std::move(left)}.then(product));
  }

  Pending roundedProduct(const Op &op, Pending sums) const {
    const ops::TensorType &type = typeOf(op.output);
    return std::move(sums).then(step::RoundToBf16{type.isSplit && type.dtype == ops::DType::Bf16});
  }

  static Pending rounded(Pending pending) { return std::move(pending).then(step::RoundToBf16{}); }

  /// What multiplies an op's inputs, if BF16 holds them.
  bf16::Unit unitFor(const Op &op) const {
    const bool fits =
        std::ranges::none_of(op.inputs, [&](TensorId id) { return beyondBf16_.contains(id); });
    return fits ? bf16::chosenUnit() : bf16::Unit::None;
  }

  /// It has no buffer yet.
  static Packed packedForm(const PackedShape &shape, bf16::Unit unit, bool isSplit) {
    // AVX-512 needs as long for two parts as for fp32.
    if (isSplit && unit == bf16::Unit::Avx512)
      unit = bf16::Unit::None;
    return {.shape = shape, .unit = unit, .bf16Parts = isSplit ? 2 : 1};
  }

  static int64_t resultBytes(const FilterStage &stage) {
    return winograd::kPoints * winograd::filterStride(stage.result.shape) * int64_t{sizeof(float)};
  }

  static int64_t resultBytes(const PackStage &stage) {
    const Packed &result = stage.result;
    return result.unit == bf16::Unit::None ? result.shape.size() * int64_t{sizeof(float)}
                                           : result.bf16Shape().size() * int64_t{sizeof(Bf16)};
  }

  template <typename Kind>
  Packed inEachDecode(Kind stage) {
    stage.result.buffer = add({resultBytes(stage)});
    plan_.stages.emplace_back(stage);
    return stage.result;
  }

  /// Runs a stage on a constant once and for all, if its result may be kept.
  template <typename Kind>
  Packed prepare(BufferId constant, Kind stage) {
    if (!hasRoom_ && resultBytes(stage) > plan_.buffers[constant].bytes)
      return inEachDecode(stage);
    if (!prepared_.contains(constant)) {
      stage.result.buffer = add({resultBytes(stage)});
      plan_.preparations.emplace_back(stage);
      prepared_.emplace(constant, stage.result);
    }
    return prepared_.at(constant);
  }

  /// The stage that would give the tensor, for its one reader to extend.
  Pending take(TensorId tensor) {
    if (auto node = pending_.extract(tensor))
      return std::move(node.mapped());
    const Matrix &matrix = stored_.at(tensor);
    return {RowStage{{matrix}, {.rows = matrix.rows, .channels = matrix.channels}}};
  }

  /// Like take, but leaves no convolution pending.
  RowStage takeRows(TensorId tensor) {
    if (!pendingRows(tensor))
      store(tensor);
    return std::get<RowStage>(take(tensor).stage);
  }

  /// Neighbouring tasks of a convolution read some pixels twice, which is too much work to repeat
  /// for a product.
  RowStage takeRowsWithoutProduct(TensorId tensor) {
    if (const RowStage *rows = pendingRows(tensor); rows && rows->source.has<step::Product>())
      store(tensor);
    return takeRows(tensor);
  }

  const RowStage *pendingRows(TensorId tensor) const {
    const auto found = pending_.find(tensor);
    return found == pending_.end() ? nullptr : std::get_if<RowStage>(&found->second.stage);
  }

  Matrix store(TensorId tensor) {
    if (pending_.contains(tensor)) {
      Pending pending = take(tensor);
      Matrix &result = pending.result();
      stored_[tensor] = result = allocateMatrix(result.rows, result.channels, result.isSplit);
      std::visit([&](auto &stage) { plan_.stages.emplace_back(std::move(stage)); }, pending.stage);
    }
    return stored_.at(tensor);
  }

  BufferId add(Buffer buffer) {
    plan_.buffers.push_back(std::move(buffer));
    return plan_.buffers.size() - 1;
  }

  /// Ops that share weights share their buffer too, if they agree on the layout and its numbers.
  BufferId addOnce(const Weights &weights, std::string_view layout, const Shape &numbers,
                   const std::function<Buffer()> &make) {
    const auto [entry, isNew] =
        laidOut_.try_emplace({weights.tensor, weights.parts, layout, numbers});
    if (isNew)
      entry->second = add(make());
    return entry->second;
  }

  BufferId addBias(const Op &op) { return add(makeChannelRows(list_, {&op.constants[1], 1})); }

  template <typename T>
  BufferId allocate(int64_t count) {
    return add({count * int64_t{sizeof(T)}});
  }

  Matrix allocateMatrix(int64_t rows, int64_t channels, bool isSplit = false) {
    Matrix matrix{.rows = rows, .channels = channels, .isSplit = isSplit};
    matrix.buffer = allocate<Bf16>(rows * matrix.stride() + kLine);
    return matrix;
  }

  const ops::TensorType &typeOf(TensorId tensor) const { return list_.tensors[tensor].type; }

  const ops::OpList &list_;
  const ConvChoices &choices_;
  std::vector<int> readers_;
  /// For prepared weights that are larger than their constants.
  bool hasRoom_;
  std::map<TensorId, Pending> pending_;
  std::map<TensorId, Matrix> stored_;
  /// The tensors whose values need two BF16 parts.
  std::set<TensorId> beyondBf16_;
  std::map<std::tuple<const ops::Tensor *, int64_t, std::string_view, Shape>, BufferId> laidOut_;
  std::map<BufferId, Packed> prepared_;
  Plan plan_;
};

} // namespace

Plan makePlan(const ops::OpList &list, const ConvChoices &choices) {
  return Planner(list, choices).run();
}

} // namespace npuvae::cpu
