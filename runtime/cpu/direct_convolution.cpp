// The jobs of a convolution that is computed tap by tap. A task takes a run of the result's pixels.
#include "runtime/cpu/kernels/row_kernels.h"
#include "runtime/cpu/kernels/taps.h"
#include "runtime/cpu/row_steps.h"

namespace npuvae::cpu {
namespace {

/// A task reads every weight once, so it takes as many pixels as keep its patches in the
/// second-level cache. The tasks come out nearly equal, and in whole rounds of the threads.
int64_t choosePixelsPerTask(int64_t pixels, int64_t floatsPerPixel, int threads) {
  constexpr int64_t kCachedFloats = 1 << 17;
  const int64_t wanted = std::clamp(kCachedFloats / floatsPerPixel, 8 * kRowGroup, 16 * kRowGroup);
  const int64_t tasks = roundUp(ceilDiv(pixels, wanted), threads);
  return roundUp(ceilDiv(pixels, tasks), kRowGroup);
}

class DirectConvolution {
public:
  DirectConvolution(const DirectStage &stage, const Addresses &addresses, int threads)
      : stage_(stage), geometry_(stage.geometry), addresses_(addresses),
        product_{geometry_.taps() * geometry_.groupDepth, geometry_.groupOutputs},
        pixelsPerTask_(stage.choice.taskSize > 0
                           ? stage.choice.taskSize
                           : choosePixelsPerTask(stage.result.rows, floatsPerPixel(), threads)) {}

  Job job() const {
    return {.tasks = ceilDiv(stage_.result.rows, pixelsPerTask_),
            .scratchFloats = pixelsPerTask_ * floatsPerPixel(),
            .cost = stage_.result.rows * geometry_.outputs() * (product_.depth + kCostPerValue),
            .run = [*this](int64_t task, float *scratch) { run(task, scratch); }};
  }

private:
  bool gathers() const { return stage_.choice.algorithm == ConvAlgorithm::Gather; }

  int64_t tableFloatsPerPixel() const {
    return padded(geometry_.taps() * int64_t{sizeof(const Bf16 *) / sizeof(float)});
  }

  int64_t floatsPerPixel() const {
    return scratchStride(geometry_.outputs()) + tableFloatsPerPixel() +
           (gathers() ? scratchStride(product_.depth) + scratchStride(product_.columns) : 0);
  }

  void run(int64_t task, float *scratch) const {
    const int64_t first = task * pixelsPerTask_;
    const Rows sums{scratch, std::min(pixelsPerTask_, stage_.result.rows - first),
                    geometry_.outputs()};
    float *spare = sums[pixelsPerTask_];
    const TapTable table = findTaps(first, sums.count, reinterpret_cast<const Bf16 **>(spare));
    if (gathers())
      multiplyGroups(table, sums, spare + pixelsPerTask_ * tableFloatsPerPixel());
    else
      sumTaps(table, geometry_.groupDepth, addresses_.of<float>(stage_.weights),
              addresses_.of<float>(stage_.bias), sums);
    finishRows(stage_.steps, addresses_, first, sums, stage_.result, sums.count);
  }

  TapTable findTaps(int64_t first, int64_t count, const Bf16 **rows) const {
    const ops::ConvAxis &down = geometry_.down, &across = geometry_.across;
    const int64_t width = stage_.inputWidth, height = stage_.input.rows / width;
    const int64_t resultWidth = across.outputs(width), stride = stage_.input.stride();
    const Bf16 *image = addresses_.row(stage_.input, 0);
    const Bf16 *zeros = addresses_.of<Bf16>(stage_.zeros);
    const Bf16 **entry = rows;
    for (int64_t pixel = first; pixel < first + count; ++pixel) {
      const int64_t row = pixel / resultWidth, column = pixel % resultWidth;
      for (int64_t ky = 0; ky < down.taps; ++ky) {
        for (int64_t kx = 0; kx < across.taps; ++kx) {
          const int64_t y = down.inputOf(row, ky), x = across.inputOf(column, kx);
          const bool isInside = y >= 0 && y < height && x >= 0 && x < width;
          *entry++ = isInside ? image + (y * width + x) * stride : zeros;
        }
      }
    }
    std::fill(entry, rows + roundUp(count, kRowGroup) * geometry_.taps(), zeros);
    return {rows, geometry_.taps(), stride - padded(stage_.input.channels)};
  }

  void multiplyGroups(const TapTable &table, const Rows &sums, float *scratch) const {
    const Rows patches{scratch, sums.count, product_.depth};
    const Rows unaligned{patches[pixelsPerTask_], sums.count, product_.columns};
    for (int64_t group = 0; group < geometry_.groups; ++group) {
      // A product writes whole lines. The later groups replace what it writes too much.
      const int64_t column = group * product_.columns;
      const Rows inPlace{sums.data + column, sums.count, product_.columns, sums.stride};
      const bool isAligned = column % kLine == 0;
      gatherTaps(table, group * geometry_.groupDepth, geometry_.groupDepth, patches);
      multiply(patches, addresses_.of<float>(stage_.weights) + group * product_.size(), product_,
               addresses_.of<float>(stage_.bias) + group * padded(product_.columns),
               isAligned ? inPlace : unaligned);
      if (!isAligned)
        for (int64_t row = 0; row < sums.count; ++row)
          std::copy_n(unaligned[row], product_.columns, inPlace[row]);
    }
  }

  const DirectStage &stage_;
  const ops::ConvGeometry &geometry_;
  const Addresses &addresses_;
  /// Each group is one such product.
  PackedShape product_;
  int64_t pixelsPerTask_;
};

void spreadRow(const ops::ConvGeometry &geometry, const Bf16 *from, Bf16 *to) {
  const int64_t width = padded(geometry.outputs());
  for (int64_t k = 0; k < geometry.groupDepth; ++k, to += width) {
    Bf16 *next = to;
    for (int64_t group = 0; group < geometry.groups; ++group)
      for (int64_t out = 0; out < geometry.groupOutputs; ++out)
        *next++ = from[group * geometry.groupDepth + k];
    std::fill(next, to + width, Bf16{});
  }
}

} // namespace

Job makeJob(const DirectStage &stage, const Addresses &addresses, int threads) {
  return DirectConvolution(stage, addresses, threads).job();
}

Job makeJob(const SpreadStage &stage, const Addresses &addresses, int /*threads*/) {
  static constexpr int64_t kRowsPerTask = 128;
  return {.tasks = ceilDiv(stage.result.rows, kRowsPerTask),
          .cost = kCostPerValue * stage.result.rows * stage.result.channels,
          .run = [&stage, &addresses](int64_t task, float *) {
            const int64_t end = std::min((task + 1) * kRowsPerTask, stage.result.rows);
            for (int64_t row = task * kRowsPerTask; row < end; ++row)
              spreadRow(stage.geometry, addresses.row(stage.input, row),
                        addresses.row(stage.result, row));
          }};
}

} // namespace npuvae::cpu
