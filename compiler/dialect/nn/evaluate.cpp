#include "compiler/dialect/nn/evaluate.h"

#include "compiler/dialect/nn/array_workers.h"
#include "compiler/dialect/nn/nn.h"
#include "compiler/support/rearrange.h"
#include "ops/fast_products.h"
#include "ops/linear_attention.h"
#include "support/error.h"

#include <llvm/ADT/TypeSwitch.h>

#include <cmath>

namespace npuvae::nn {
namespace {

/// Applies a function of [rows, last axis] tensors to a few rows at a time, in parallel.
Floats mapRows(const Floats &input, int64_t rowLength, ThreadPool &pool,
               const std::function<FloatTensor(FloatTensor)> &function) {
  constexpr int64_t kElementsPerTask = 1 << 16;
  const int64_t step = llvm::alignTo(kElementsPerTask, rowLength);
  std::vector<float> values = input.toVector();
  pool.forEach(llvm::divideCeil(values.size(), step), [&](int64_t task, int) {
    const auto part = llvm::MutableArrayRef(values).drop_front(task * step).take_front(step);
    const FloatTensor result = function({{std::ssize(part) / rowLength, rowLength}, part.vec()});
    std::ranges::copy(result.values, part.begin());
  });
  return {input.shape(), std::move(values)};
}

Floats groupNorm(GroupNormOp norm, llvm::ArrayRef<Floats> in, const ArrayWorkers &workers) {
  const Shape &shape = in[0].shape();
  const int64_t groups = norm.getGroupsAttr().getInt(), width = shape.back() / groups;
  const int64_t pixels = in[0].size() / shape[0] / shape.back();
  const Floats byGroup =
      workers.rowMajor(in[0]).reshaped({shape[0], pixels, groups, width}).transposed({0, 2, 3, 1});
  const Floats normal =
      workers.normalize(byGroup, pixels * width, norm.getEpsilon().convertToFloat());
  const Floats image = workers.rowMajor(normal.transposed({0, 3, 1, 2})).reshaped(shape);
  const Floats result = workers.add(shape, workers.multiply(shape, image, in[1]), in[2]);
  return norm.getSilu() ? workers.pointwise({ops::PointwiseKind::Silu}, result) : result;
}

Floats convolve(ConvOp conv, llvm::ArrayRef<Floats> in, const ArrayWorkers &workers) {
  const Floats image = workers.rowMajor(in[0]);
  const FloatTensor weights = toTensor(in[1].transposed(compiler::kToChannelsLast));
  return workers.make(shapeOf(conv), [&](float *result) {
    reference::fastConv({image.shape(), image.data()}, weights, toTensor(in[2]), workers.pool(),
                        geometryOf(conv).params(), result);
  });
}

Floats mean(const Floats &input, const Shape &result) {
  const int64_t rows = elementCount(result);
  std::vector<float> means;
  const Floats inRows = input.transposed(averagedAxesLast(input.shape(), result));
  for (const auto moments :
       reference::groupMoments({{rows, 1, input.size() / rows}, inRows.toVector()}, 1))
    means.push_back(static_cast<float>(moments.mean));
  return {result, std::move(means)};
}

Floats upsample(const Floats &image, const Shape &result, const ArrayWorkers &workers) {
  const Shape &from = image.shape();
  const Floats blocks = workers.rowMajor(image)
                            .reshaped({from[0], from[1], 1, from[2], 1, from[3]})
                            .broadcast({from[0], from[1], result[1] / from[1], from[2],
                                        result[2] / from[2], from[3]});
  return workers.rowMajor(blocks).reshaped(result);
}

Floats pad(const Floats &input, llvm::ArrayRef<int64_t> before, const Shape &result) {
  std::vector<float> values(elementCount(result));
  input.forEach([&](int64_t index, float value) {
    int64_t place = 0, stride = 1;
    for (size_t axis = result.size(); axis-- > 0; stride *= result[axis]) {
      place += (before[axis] + index % input.shape()[axis]) * stride;
      index /= input.shape()[axis];
    }
    values[place] = value;
  });
  return {result, std::move(values)};
}

Floats depthToSpace(DepthToSpaceOp op, Floats image) {
  const Shape from = image.shape(), to = shapeOf(op);
  const int64_t height = op.getBlockHeight(), width = op.getBlockWidth();
  if (op.getChannelMajor())
    image = image.reshaped({image.size() / from[3], to[3], height * width})
                .transposed({0, 2, 1})
                .reshaped(from);
  return toArray(reference::depthToSpace(toTensor(image), {height, width}, to[1], to[2]));
}

Floats matMul(const Floats &left, const Floats &right, const Shape &result, ThreadPool &pool) {
  const llvm::ArrayRef<int64_t> batch = llvm::ArrayRef(result).drop_back(2);
  const auto stacked = [&](const Floats &operand) {
    const int64_t rows = operand.shape().rbegin()[1], columns = operand.shape().back();
    Shape shape = batch.vec();
    shape.insert(shape.end(), {rows, columns});
    return FloatTensor{{elementCount(batch), rows, columns}, operand.broadcast(shape).toVector()};
  };
  return {result, reference::fastMatMul(stacked(left), stacked(right), pool).values};
}

Floats argMin(const Floats &input, const Shape &result) {
  const Floats ordered = input.rowMajor();
  const int64_t length = input.shape().back();
  std::vector<float> indices;
  for (const float *row = ordered.data(); row != ordered.data() + ordered.size(); row += length)
    indices.push_back(static_cast<float>(std::min_element(row, row + length) - row));
  return {result, std::move(indices)};
}

Floats lookUp(const Floats &indices, const Floats &table, const Shape &result) {
  const auto rows = static_cast<float>(table.shape().front());
  const compiler::Integers whole = mapElements(indices, [&](float index) {
    if (!(index >= 0 && index < rows))
      throw Error("a table of {} rows has no row {}", rows, index);
    return static_cast<int64_t>(index);
  });
  return gathered(table, 0, whole.toVector()).reshaped(result);
}

Floats evaluateOp(mlir::Operation *op, llvm::ArrayRef<Floats> in, const ArrayWorkers &workers) {
  ThreadPool &pool = workers.pool();
  const Shape shape = shapeOf(op->getResult(0));
  const int64_t lastAxis = shape.empty() ? 1 : shape.back();
  return llvm::TypeSwitch<mlir::Operation *, Floats>(op)
      .Case([&](ConstantOp constant) { return constantValue(constant); })
      .Case([&](ReshapeOp) { return workers.rowMajor(in[0]).reshaped(shape); })
      .Case([&](TransposeOp transpose) { return in[0].transposed(transpose.getPermutation()); })
      .Case([&](SliceOp slice) {
        return in[0].sliced(slice.getAxis(), slice.getStart(), shape[slice.getAxis()]);
      })
      .Case([&](GatherOp gather) {
        return gathered(in[0], gather.getAxis(), gather.picked().indices());
      })
      .Case([&](GatherPixelsOp gather) {
        return gathered(gathered(in[0], 1, gather.picked(1).indices()), 2,
                        gather.picked(2).indices());
      })
      .Case([&](ConcatOp concat) { return concatenated(in, concat.getAxis()); })
      .Case([&](ArgMinOp) { return argMin(in[0], shape); })
      .Case([&](LookUpOp) { return lookUp(in[0], in[1], shape); })
      .Case([&](ExpOp) { return mapElements(in[0], [](float x) { return std::exp(x); }); })
      .Case([&](PadOp zeros) { return pad(in[0], zeros.getBefore(), shape); })
      .Case([&](AddOp) { return workers.add(shape, in[0], in[1]); })
      .Case([&](MulOp) { return workers.multiply(shape, in[0], in[1]); })
      .Case([&](PointwiseOp each) { return workers.pointwise(each.function(), in[0]); })
      .Case([&](PowOp power) {
        const float exponent = power.getExponent().convertToFloat();
        return mapElements(in[0], [&](float base) { return std::pow(base, exponent); });
      })
      .Case([&](RoundOp) { return mapElements(in[0], [](float x) { return std::nearbyint(x); }); })
      .Case([&](ToUint8Op) {
        return mapElements(
            in[0], [](float x) { return std::trunc(std::fmin(std::fmax(x, 0.0F), 255.0F)); });
      })
      .Case([&](MeanOp) { return mean(in[0], shape); })
      .Case([&](SoftmaxOp) { return mapRows(in[0], lastAxis, pool, reference::softmax); })
      .Case([&](NormalizeOp norm) {
        return workers.normalize(in[0], lastAxis, norm.getEpsilon().convertToFloat(),
                                 !norm.getRms());
      })
      .Case([&](PixelNormOp norm) {
        return workers.normalize(in[0], lastAxis, norm.getEpsilon().convertToFloat(),
                                 norm.getCenters());
      })
      .Case([&](ConvOp conv) { return convolve(conv, in, workers); })
      .Case([&](DepthToSpaceOp blocks) { return depthToSpace(blocks, in[0]); })
      .Case([&](UpsampleOp) { return upsample(in[0], shape, workers); })
      .Case([&](MatMulOp product) {
        const int64_t rank = std::ssize(in[1].shape());
        const Floats right = product.getTransposeRhs()
                                 ? in[1].transposed(compiler::swapping(rank, rank - 2, rank - 1))
                                 : in[1];
        return matMul(in[0], right, shape, pool);
      })
      .Case([&](LinearAttentionOp attention) {
        return toArray(reference::linearAttention(
            {toTensor(in[0]), toTensor(in[1]), toTensor(in[2])}, attention.params(), pool));
      })
      .Case([&](AffineOp) {
        return workers.add(shape, workers.multiply(shape, in[0], in[1]), in[2]);
      })
      .Case([&](GroupNormOp norm) { return groupNorm(norm, in, workers); })
      .Case([&](LinearOp) {
        const Floats sums = matMul(in[0], in[1].transposed({1, 0}), shape, pool);
        return zipElements(shape, sums, in[2], std::plus());
      })
      .Default([](mlir::Operation *other) -> Floats {
        throw Error("{} cannot be evaluated", other->getName().getStringRef().str());
      });
}

} // namespace

double workOf(mlir::Operation &op) {
  constexpr double kWorkPerElement = 16;
  double depth = 0;
  if (auto conv = llvm::dyn_cast<ConvOp>(op))
    depth = elementCount(conv.getWeights().getType().getShape().drop_front());
  if (llvm::isa<MatMulOp, LinearOp>(op))
    depth = shapeOf(op.getOperand(0)).back();
  return (depth + kWorkPerElement) * elementCount(shapeOf(op.getResult(0)));
}

std::vector<Floats> evaluate(mlir::func::FuncOp function, llvm::ArrayRef<Floats> inputs,
                             ThreadPool &pool, const Progress &progress, const Observer &observer) {
  mlir::Block &body = function.front();
  if (!std::ranges::equal(body.getArguments(), inputs,
                          [](mlir::Value argument, const Floats &input) {
                            return shapeOf(argument) == input.shape();
                          }))
    throw Error("the model's {} input(s) are not the {} that it is given", body.getNumArguments(),
                inputs.size());
  double totalWork = 0, workDone = 0;
  for (mlir::Operation &op : body.without_terminator())
    totalWork += workOf(op);

  const ArrayWorkers workers(pool);
  llvm::DenseMap<mlir::Value, Floats> live;
  for (const auto [argument, input] : llvm::zip_equal(body.getArguments(), inputs))
    live.try_emplace(argument, input);
  for (mlir::Operation &op : body.without_terminator()) {
    std::vector<Floats> operands;
    for (const mlir::Value operand : op.getOperands())
      operands.push_back(live.at(operand));
    for (const mlir::Value operand : op.getOperands())
      if (llvm::none_of(operand.getUsers(), [&](auto *user) { return op.isBeforeInBlock(user); }))
        live.erase(operand);
    live.try_emplace(op.getResult(0), evaluateOp(&op, operands, workers));
    operands.clear();
    if (observer)
      observer(&op, live.at(op.getResult(0)));

    workDone += workOf(op);
    if (progress)
      progress(workDone / totalWork);
  }
  std::vector<Floats> outputs;
  for (const mlir::Value output : body.getTerminator()->getOperands())
    outputs.push_back(live.at(output));
  return outputs;
}

} // namespace npuvae::nn
