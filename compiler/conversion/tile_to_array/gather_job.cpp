// A gather of pixels is a phase for each rectangle that a shim can walk. No core takes part.
#include "compiler/conversion/tile_to_array/jobs.h"
#include "ops/index_runs.h"
#include "support/error.h"

namespace npuvae::lowering {
namespace {

using namespace schedule;

/// No limit of the NPU: it bounds the instructions of one job.
constexpr int64_t kMaxRectangles = 1024;

/// Evenly spaced places along one axis of a grid.
struct Spacing {
  int64_t first;
  int64_t step;
};

/// Rows or columns that move alike.
struct Stretch {
  int64_t count;
  Spacing from;
  Spacing to;

  bool isContinuedBy(const Stretch &next) const {
    return from.step == 1 && to.step == 1 && next.from.step == 1 && next.to.step == 1 &&
           next.from.first == from.first + count && next.to.first == to.first + count;
  }

  Stretch part(int64_t start, int64_t length) const {
    return {
        length, {from.first + start * from.step, from.step}, {to.first + start * to.step, to.step}};
  }
};

/// Stops early once there are too many.
std::vector<Stretch> stretchesOf(const ops::IndexRuns &picked) {
  std::vector<Stretch> stretches;
  const auto add = [&](Stretch next) {
    if (next.count == 1)
      next.from.step = next.to.step = 1;
    if (!stretches.empty() && stretches.back().isContinuedBy(next))
      stretches.back().count += next.count;
    else
      stretches.push_back(next);
    return std::ssize(stretches) <= kMaxRectangles;
  };
  int64_t place = 0;
  for (const auto [first, count, step, repeats] : picked.runs) {
    // A DMA only steps forwards.
    const int64_t length = step > 0 ? count : 1;
    for (int64_t start = 0; start < count; start += length, place += length * repeats)
      for (int64_t copy = 0; copy < repeats; ++copy)
        if (!add({length, {first + start * step, step}, {place + copy, repeats}}))
          return stretches;
  }
  return stretches;
}

class GatherLowering {
public:
  GatherLowering(tile::GatherOp gather, Storage &storage) : gather_(gather), storage_(storage) {}

  /// Fails if the rows lie too far apart.
  llvm::LogicalResult addRectangle(const Stretch &rows, const Stretch &columns, Job &job) {
    const int64_t planes = gather_.getType().extent().planes();
    // A strip is one plane of a band of rows, so that few planes still use all the columns.
    const int64_t bands = largestDivisor(rows.count, ceilDiv(device::kColumns, planes));
    const Stretch band = rows.part(0, rows.count / bands);
    const auto fetch = walk(gather_.getInput(), band, columns, &Stretch::from);
    const auto store = walk(gather_.getResult(), band, columns, &Stretch::to);
    if (!fetch || !store) {
      const int64_t half = columns.count / 2;
      return llvm::success(
          columns.count > specOf(device::TileKind::Shim).maxWrap &&
          llvm::succeeded(addRectangle(rows, columns.part(0, half), job)) &&
          llvm::succeeded(addRectangle(rows, columns.part(half, columns.count - half), job)));
    }

    std::optional<Job> copy =
        copyJob({.across = planes, .down = bands}, band.count * columns.count, *fetch, *store);
    if (!copy)
      return llvm::failure();
    job.cycles += copy->cycles;
    job.phases.push_back(std::move(copy->phases.front()));
    return llvm::success();
  }

private:
  std::optional<ShimTask> walk(mlir::Value grid, const Stretch &band, const Stretch &columns,
                               Spacing Stretch::*side) {
    const GridLayout &layout = storage_.layoutOf(grid);
    const Spacing down = band.*side, across = columns.*side;
    const std::optional<device::Descriptor> descriptor = describe(
        {contiguous(core::kPixelBytes), every(across.step * core::kPixelBytes, columns.count),
         every(down.step * layout.rowBytes(), band.count)},
        device::TileKind::Shim);
    if (!descriptor)
      return std::nullopt;
    return ShimTask{{{.buffer = storage_.bufferOf(grid),
                      .descriptor = *descriptor,
                      .offset = layout.originOffset(0) + down.first * layout.rowBytes() +
                                across.first * core::kPixelBytes,
                      .perStrip = layout.planeBytes(),
                      .perStripRow = band.count * down.step * layout.rowBytes()}}};
  }

  tile::GatherOp gather_;
  Storage &storage_;
};

} // namespace

llvm::FailureOr<Job> lowerGather(tile::GatherOp gather, Storage &storage) {
  const auto stretches = [](llvm::ArrayRef<int64_t> numbers, int64_t from, int64_t to) {
    const auto picked = ops::IndexRuns::fromNumbers(numbers);
    picked.requireWithin(from);
    if (picked.size() != to)
      throw Error("{} indices do not fill an axis of {}", picked.size(), to);
    return stretchesOf(picked);
  };
  const Extent input = gather.getInput().getType().extent(), result = gather.getType().extent();
  std::vector<Stretch> down, across;
  try {
    down = stretches(gather.getRows(), input.rows(), result.rows());
    across = stretches(gather.getColumns(), input.width, result.width);
  } catch (const Error &violation) {
    return gather.emitOpError(violation.what());
  }
  if (std::ssize(down) * std::ssize(across) > kMaxRectangles)
    return mlir::emitError(gather.getLoc(), "its pixels move in more than ")
           << kMaxRectangles << " rectangles";

  Job job{{}, 0, "DMA only"};
  GatherLowering lowering(gather, storage);
  for (const Stretch &rows : down)
    for (const Stretch &columns : across)
      if (llvm::failed(lowering.addRectangle(rows, columns, job)))
        return mlir::emitError(gather.getLoc(),
                               "the image's rows are too long for a shim's descriptor");
  return job;
}

} // namespace npuvae::lowering
