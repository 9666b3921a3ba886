#include "compiler/dialect/nn/array_workers.h"

#include "ops/simd/sigmoid.h"
#include "support/huge_pages.h"
#include "support/integer_math.h"

#include <mlir/Dialect/Utils/IndexingUtils.h>

#include <cmath>
#include <map>

namespace npuvae::nn {
namespace {

using compiler::Floats;

constexpr int64_t kValuesPerTask = 1 << 15;

/// Calls `body(first, count)` for stretches of up to `step` that cover `total`.
void forEachStretch(ThreadPool &pool, int64_t total, int64_t step,
                    llvm::function_ref<void(int64_t, int64_t)> body) {
  pool.forEach(ceilDiv(total, step),
               [&](int64_t task, int) { body(task * step, std::min(step, total - task * step)); });
}

/// The permutation that puts the axes in the order in which they lie in memory.
Shape memoryOrder(const Floats &array) {
  Shape axes = compiler::allAxes(std::ssize(array.shape()));
  std::ranges::sort(axes, std::greater(), [&](int64_t axis) {
    return std::pair(std::abs(array.strides()[axis]), -axis);
  });
  return axes;
}

/// The last axes, as far as the array steps through them evenly.
struct EvenRun {
  int64_t length = 1;
  int64_t stride = 1;
};

EvenRun lastEvenRun(const Floats &array) {
  EvenRun run;
  for (const auto [extent, stride] : llvm::reverse(llvm::zip(array.shape(), array.strides()))) {
    if (run.length == 1)
      run = {extent, stride};
    else if (extent == 1 || stride == run.length * run.stride)
      run.length *= extent;
    else
      break;
  }
  return run;
}

/// Writes rows of a matrix whose columns are contiguous, a square at a time. A row's or a column's
/// stride is often a power of two, so going straight there would evict each line before its reuse.
void copyTransposed(const Floats &array, const EvenRun &run, ThreadPool &pool, float *to) {
  constexpr int64_t kSide = 64;
  const int64_t rows = array.size() / run.length, across = ceilDiv(run.length, kSide);
  pool.forEach(ceilDiv(rows, kSide) * across, [&](int64_t task, int) {
    const int64_t top = task / across * kSide, left = task % across * kSide;
    const int64_t height = std::min(kSide, rows - top), width = std::min(kSide, run.length - left);
    std::array<int64_t, kSide> starts{};
    bool touch = true;
    for (int64_t row = 0; row < height; ++row) {
      starts[row] = array.offsetOf((top + row) * run.length) + left * run.stride;
      touch &= starts[row] == starts[0] + row;
    }
    float square[kSide][kSide + 1];
    for (int64_t column = 0; column < width; ++column) {
      const float *from = array.data() + column * run.stride;
      if (touch)
        std::copy_n(from + starts[0], height, square[column]);
      else
        for (int64_t row = 0; row < height; ++row)
          square[column][row] = from[starts[row]];
    }
    for (int64_t row = 0; row < height; ++row)
      for (int64_t column = 0; column < width; ++column)
        to[(top + row) * run.length + left + column] = square[column][row];
  });
}

/// Sums in fp32 lanes for a short while, which vectorises, and goes on in fp64.
template <typename Term>
double sumOf(const float *values, int64_t count, Term term) {
  constexpr int64_t kLanes = 16, kAtOnce = 16 * kLanes;
  double total = 0;
  for (; count >= kAtOnce; count -= kAtOnce) {
    std::array<float, kLanes> lanes{};
    for (const float *end = values + kAtOnce; values != end; values += kLanes)
      for (int64_t lane = 0; lane < kLanes; ++lane)
        lanes[lane] += term(values[lane]);
    total = std::accumulate(lanes.begin(), lanes.end(), total);
  }
  for (int64_t index = 0; index < count; ++index)
    total += term(values[index]);
  return total;
}

} // namespace

/// Blocks of arrays that are gone. Fresh pages cost more than most passes do.
class ArrayWorkers::Spares {
public:
  Block take(int64_t bytes) {
    if (auto spare = blocks_.extract(bytes))
      return std::move(spare.mapped());
    blocks_.clear();
    Block block = allocateOnHugePages(bytes);
    if (!block)
      throw std::bad_alloc();
    return block;
  }

  void keep(int64_t bytes, Block block) { blocks_.emplace(bytes, std::move(block)); }

private:
  std::multimap<int64_t, Block> blocks_;
};

ArrayWorkers::ArrayWorkers(ThreadPool &pool) : pool_(pool), spares_(std::make_shared<Spares>()) {}

Floats ArrayWorkers::make(const Shape &shape, llvm::function_ref<void(float *)> fill) const {
  constexpr int64_t kLarge = 1 << 20;
  const int64_t count = elementCount(shape), bytes = count * int64_t{sizeof(float)};
  if (count < kLarge) {
    std::vector<float> values(count);
    fill(values.data());
    return {shape, std::move(values)};
  }
  const std::shared_ptr<float> elements(reinterpret_cast<float *>(spares_->take(bytes).release()),
                                        [spares = spares_, bytes](float *first) {
                                          spares->keep(bytes,
                                                       Block(reinterpret_cast<std::byte *>(first)));
                                        });
  fill(elements.get());
  return {shape, elements};
}

Floats ArrayWorkers::rowMajor(const Floats &array) const {
  const EvenRun run = lastEvenRun(array);
  if (array.size() <= 1 || (run.length == array.size() && run.stride == 1))
    return array.rowMajor();
  if (run.stride != 0 && run.stride != 1)
    return make(array.shape(), [&](float *to) { copyTransposed(array, run, pool_, to); });
  return make(array.shape(), [&](float *to) {
    forEachStretch(pool_, array.size(), roundUp(kValuesPerTask, run.length),
                   [&](int64_t first, int64_t count) {
                     for (int64_t at = first; at < first + count; at += run.length)
                       if (const float *from = array.data() + array.offsetOf(at); run.stride == 1)
                         std::copy_n(from, run.length, to + at);
                       else
                         std::fill_n(to + at, run.length, *from);
                   });
  });
}

template <typename Function>
Floats ArrayWorkers::zip(const Shape &shape, const Floats &left, const Floats &right,
                         Function function) const {
  if (left.size() < right.size())
    return zip(shape, right, left, function);
  const Shape order = memoryOrder(left.broadcast(shape));
  const Floats large = rowMajor(left.broadcast(shape).transposed(order));
  Floats other = right.broadcast(shape).transposed(order);
  if (const int64_t stride = lastEvenRun(other).stride; stride != 0 && stride != 1)
    other = rowMajor(other);
  const EvenRun run = lastEvenRun(other);
  const auto combine = [&](int64_t first, int64_t end, float *to) {
    for (const float *from = large.data(); first < end;) {
      const int64_t count = std::min(end - first, run.length - first % run.length);
      const float *with = other.data() + other.offsetOf(first);
      if (run.stride == 0)
        std::transform(from + first, from + first + count, to + first,
                       [function, y = *with](float x) { return function(x, y); });
      else
        std::transform(from + first, from + first + count, with, to + first, function);
      first += count;
    }
  };
  const Floats result = make(large.shape(), [&](float *to) {
    forEachStretch(pool_, large.size(), kValuesPerTask,
                   [&](int64_t first, int64_t count) { combine(first, first + count, to); });
  });
  return result.transposed(mlir::invertPermutationVector(order));
}

Floats ArrayWorkers::add(const Shape &shape, const Floats &left, const Floats &right) const {
  return zip(shape, left, right, std::plus());
}

Floats ArrayWorkers::multiply(const Shape &shape, const Floats &left, const Floats &right) const {
  return zip(shape, left, right, std::multiplies());
}

Floats ArrayWorkers::pointwise(const ops::Pointwise &function, const Floats &input) const {
  const Shape order = memoryOrder(input);
  const Floats ordered = rowMajor(input.transposed(order));
  const bool isSilu = function.kind == ops::PointwiseKind::Silu;
  const Floats result = make(ordered.shape(), [&](float *results) {
    forEachStretch(pool_, ordered.size(), kValuesPerTask, [&](int64_t first, int64_t count) {
      const std::span from(ordered.data() + first, count);
      float *to = results + first;
      if (isSilu || function.kind == ops::PointwiseKind::Sigmoid)
        cpu::sigmoid(from, to);
      else
        std::ranges::transform(from, to, function);
      if (isSilu)
        std::transform(from.begin(), from.end(), to, to, std::multiplies());
    });
  });
  return result.transposed(mlir::invertPermutationVector(order));
}

Floats ArrayWorkers::normalize(const Floats &input, int64_t length, float epsilon,
                               bool centers) const {
  const Floats ordered = rowMajor(input);
  const auto normalizeRow = [&](const float *from, float *to) {
    const auto count = static_cast<double>(length);
    const auto meanAbout = [&](float pivot) {
      return centers ? static_cast<float>(sumOf(from, length, [=](float x) { return x - pivot; }) /
                                          count)
                     : 0;
    };
    // The second sum corrects the first, which is rough where the mean is far from zero.
    const float rough = meanAbout(0), rest = meanAbout(rough);
    const auto centred = [=](float x) { return x - rough - rest; };
    const double squares = sumOf(from, length, [=](float x) { return centred(x) * centred(x); });
    const auto factor = static_cast<float>(1 / std::sqrt(squares / count + epsilon));
    std::transform(from, from + length, to, [=](float x) { return centred(x) * factor; });
  };
  return make(input.shape(), [&](float *to) {
    forEachStretch(pool_, input.size(), roundUp(kValuesPerTask, length),
                   [&](int64_t first, int64_t count) {
                     for (int64_t at = first; at < first + count; at += length)
                       normalizeRow(ordered.data() + at, to + at);
                   });
  });
}

} // namespace npuvae::nn
