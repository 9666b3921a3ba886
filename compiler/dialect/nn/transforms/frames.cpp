#include "compiler/dialect/nn/transforms/frames.h"

#include "compiler/support/rearrange.h"
#include "support/error.h"
#include "support/limits.h"

#include <llvm/ADT/MapVector.h>

namespace npuvae::nn {
namespace {

void requireFewFrames(const FrameSplit &split) {
  if (split.frames() > limits::kNodes)
    throw Error("it has {} frames, and the limit is {}", split.frames(), limits::kNodes);
}

} // namespace

Frames Frames::generate(const FrameSplit &split,
                        llvm::function_ref<mlir::Value(int64_t frame)> make) {
  requireFewFrames(split);
  std::vector<mlir::Value> values(split.frames());
  for (const auto [frame, value] : llvm::enumerate(values))
    value = make(static_cast<int64_t>(frame));
  return {split, {split.counts(), std::move(values)}};
}

Frames FrameBuilder::ofConstant(ConstantOp constant, const FrameSplit &split) {
  const Floats whole = constantValue(constant);
  const Shape counts = split.counts();
  const bool isZero = isAll(whole, 0.0F);
  return Frames::generate(split, [&](int64_t frame) -> mlir::Value {
    if (isZero)
      return nullptr;
    if (split.frames() == 1)
      return builder_.clone(*constant)->getResult(0);
    if (whole.isFilled())
      return createConstant(builder_, constant.getLoc(),
                            Floats::filled(split.frameShape(), whole.front()));
    Floats part = whole;
    for (const auto [axis, along] : llvm::enumerate(split.axes))
      if (along.hasFrames())
        part = gathered(
            part, axis,
            along.indicesByFrame()[frame / compiler::elementsAfter(counts, axis) % counts[axis]]);
    return createConstant(builder_, constant.getLoc(), part);
  });
}

Frames FrameBuilder::assemble(llvm::ArrayRef<Frames> tensors, int64_t axis,
                              llvm::function_ref<IndexSource(int64_t)> sourceOf,
                              const AxisSplit &split) {
  if (split.extent() > limits::kGatheredExtent)
    throw Error("it moves frames along an axis of {} elements, and the limit is {}", split.extent(),
                limits::kGatheredExtent);
  FrameSplit result = tensors.front().split;
  result.axes[axis] = split;
  const std::vector<std::vector<int64_t>> indices = split.indicesByFrame();
  const int64_t inner = compiler::elementsAfter(result.counts(), axis);
  return Frames::generate(result, [&](int64_t frame) {
    const int64_t outer = frame / inner / split.frames();
    std::vector<Pick> picks;
    for (const int64_t index : indices[frame / inner % split.frames()]) {
      const IndexSource source = sourceOf(index);
      Pick &pick = picks.emplace_back();
      if (!source.tensor)
        continue;
      const Frames &tensor = tensors[*source.tensor];
      const AxisSplit &from = tensor.split.axes[axis];
      const AxisSplit::Position position = from.positionOf(source.index);
      pick = {tensor[(outer * from.frames() + position.frame) * inner + frame % inner],
              position.place};
    }
    return join(picks, axis);
  });
}

Frames FrameBuilder::resplit(Frames frames, const FrameSplit &split) {
  const auto same = [](int64_t index) { return IndexSource{0, index}; };
  for (const auto [axis, along] : llvm::enumerate(split.axes))
    if (along != frames.split.axes[axis])
      frames = assemble(frames, axis, same, along);
  return frames;
}

Frames FrameBuilder::withZeros(const Frames &frames) {
  const std::vector<mlir::Value> values = frames.values.toVector();
  if (!llvm::is_contained(values, nullptr))
    return frames;
  const auto other = llvm::find_if(values, [](mlir::Value frame) { return frame != nullptr; });
  const mlir::Value zeros =
      other != values.end() && !isConstant(*other)
          ? zerosLike(*other)
          : createConstant(builder_, location_, Floats::filled(frames.split.frameShape(), 0));
  return Frames::generate(frames.split,
                          [&](int64_t frame) { return values[frame] ? values[frame] : zeros; });
}

mlir::Value FrameBuilder::join(llvm::ArrayRef<Pick> picks, int64_t axis) {
  // For each frame that is picked from, the places in it and where they go.
  llvm::MapVector<mlir::Value, std::pair<Shape, Shape>> sources;
  for (const auto [target, pick] : llvm::enumerate(picks)) {
    auto &[places, targets] = sources[pick.first];
    places.push_back(pick.second);
    targets.push_back(static_cast<int64_t>(target));
  }
  llvm::SmallVector<mlir::Value> parts;
  Shape order(picks.size(), -1);
  int64_t joined = 0;
  for (const auto &[frame, moves] : sources) {
    if (!frame)
      continue;
    parts.push_back(gather(frame, axis, moves.first));
    for (const int64_t target : moves.second)
      order[target] = joined++;
  }
  if (parts.empty())
    return nullptr;
  if (sources.contains(nullptr)) {
    parts.push_back(zerosLike(parts.front()));
    const int64_t zeros = shapeOf(parts.back())[axis];
    for (const auto [count, target] : llvm::enumerate(sources[nullptr].second))
      order[target] = joined + static_cast<int64_t>(count) % zeros;
    joined += zeros;
  }
  if (parts.size() == 1)
    return parts.front();
  Shape shape = shapeOf(parts.front());
  shape[axis] = joined;
  return gather(
      ConcatOp::create(builder_, location_, tensorType(builder_.getContext(), shape), parts, axis),
      axis, order);
}

mlir::Value FrameBuilder::gather(mlir::Value frame, int64_t axis, llvm::ArrayRef<int64_t> places) {
  if (llvm::equal(places, llvm::seq(shapeOf(frame)[axis])))
    return frame;
  return createGather(builder_, location_, frame, axis, ops::IndexRuns::of(places));
}

/// The later passes take only activations where pixels are joined or stored.
mlir::Value FrameBuilder::zerosLike(mlir::Value frame) {
  return MulOp::create(builder_, location_, frame.getType(), frame,
                       createConstant(builder_, location_, Floats::filled({}, 0)));
}

} // namespace npuvae::nn
