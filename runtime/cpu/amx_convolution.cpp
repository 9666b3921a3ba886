// The job of a convolution on AMX. A task takes a rectangle of pixels: it prepares their input
// once, as BF16 slices, and each tap then reads that from another place.
#include "runtime/cpu/row_steps.h"

namespace npuvae::cpu {
namespace {

using bf16::kRun;
using bf16::kSlice;

/// The fp32 values that go through the steps together, so that they stay in the first-level cache.
constexpr int64_t kValuesAtOnce = 4096;

/// A task reads every weight once, so it takes as many pixels as the second-level cache has room
/// for, but leaves a task for each thread.
int64_t choosePixelsPerTask(const AmxStage &stage, int threads) {
  constexpr int64_t kCacheBytes = 1 << 20;
  const int64_t pixels = stage.result.rows / stage.corners();
  const int64_t strides = stage.geometry.down.stride * stage.geometry.across.stride;
  const int64_t pixelBytes = stage.shape.depth * strides * int64_t{sizeof(Bf16)} +
                             stage.shape.columns * stage.scale() * int64_t{sizeof(float)};
  const int64_t most = std::min(kCacheBytes / pixelBytes, pixels / threads);
  return std::clamp<int64_t>(std::bit_floor<uint64_t>(most), 8 * kRun, 64 * kRun);
}

class AmxConvolution {
public:
  AmxConvolution(const AmxStage &stage, const Addresses &addresses, int threads)
      : stage_(stage), addresses_(addresses), down_(stage.geometry.down),
        across_(stage.geometry.across), inputHeight_(stage.inputRows / stage.inputWidth),
        width_(across_.outputs(stage.inputWidth)), height_(down_.outputs(inputHeight_)) {
    const int64_t pixels =
        stage.pixelsPerTask > 0 ? stage.pixelsPerTask : choosePixelsPerTask(stage, threads);
    // Nearly square, since the pixels around a rectangle are prepared again for its neighbours.
    const int64_t wanted = pixels >= 32 * kRun ? 2 * kRun : kRun;
    rows_ = std::clamp<int64_t>(pixels / wanted, 1, height_);
    columns_ = std::min(roundUp(pixels / rows_, kRun), roundUp(width_, kRun));
    pitch_ = inputsOf(across_, columns_);
    sliceStride_ = (inputsOf(down_, rows_) * pitch_ | 1) * kSlice;
    for (int64_t corner = 0; corner < stage.corners(); ++corner)
      taps_.push_back(tapsOf(corner / 2, corner % 2));
  }

  Job job() const {
    const int64_t channels = stage_.source.channels();
    const int64_t widest = std::max(channels, stage_.result.channels);
    // The matrix unit does this many multiply-adds in the time of a vector's one.
    constexpr double kSpeed = 16;
    return {.tasks = ceilDiv(height_, rows_) * ceilDiv(width_, columns_),
            .scratchFloats = inputFloats() + std::max(sumsFloats(), pixelsAtOnce(channels) *
                                                                        scratchStride(channels)),
            .cost = stage_.result.rows * (stage_.shape.size() / kSpeed + kCostPerValue * widest),
            .run = [*this](int64_t task, float *scratch) { run(task, scratch); }};
  }

private:
  struct Rectangle {
    int64_t top, left, rows, columns;
  };

  static int64_t inputsOf(const ops::ConvAxis &axis, int64_t outputs) {
    return (outputs - 1) * axis.stride + axis.span();
  }

  static int64_t pixelsAtOnce(int64_t channels) { return ceilDiv(kValuesAtOnce, padded(channels)); }

  int64_t inputFloats() const { return stage_.shape.slices() * sliceStride_ / 2; }

  int64_t sumsFloats() const {
    return rows_ * columns_ * stage_.scale() * scratchStride(stage_.shape.columns);
  }

  /// A doubling's corner has the two rows and columns of taps that lie towards it.
  std::vector<int64_t> tapsOf(int64_t firstRow, int64_t firstColumn) const {
    const int64_t fewer = stage_.doubles ? 1 : 0;
    std::vector<int64_t> taps;
    for (int64_t part = 0; part < stage_.parts; ++part)
      for (int64_t y = firstRow; y < firstRow + down_.taps - fewer; ++y)
        for (int64_t x = firstColumn; x < firstColumn + across_.taps - fewer; ++x)
          taps.push_back((y * down_.dilation * pitch_ + x * across_.dilation) * kSlice);
    return taps;
  }

  void run(int64_t task, float *scratch) const {
    const int64_t tasksAcross = ceilDiv(width_, columns_);
    const int64_t top = task / tasksAcross * rows_, left = task % tasksAcross * columns_;
    const Rectangle area{top, left, std::min(rows_, height_ - top),
                         std::min(columns_, width_ - left)};
    auto *input = reinterpret_cast<Bf16 *>(scratch);
    const Rows sums{scratch + inputFloats(), rows_ * columns_ * stage_.scale(),
                    stage_.shape.columns};
    prepareInput(area, input, sums.data);
    for (int64_t oddRow = 0; oddRow < stage_.scale(); ++oddRow) {
      for (int64_t oddColumn = 0; oddColumn < stage_.scale(); ++oddColumn)
        multiply(area, 2 * oddRow + oddColumn, input, sums);
      writeResult(area, oddRow, sums);
    }
  }

  /// Writes [slice][row][pixel], with zeros outside the image.
  void prepareInput(const Rectangle &area, Bf16 *input, float *scratch) const {
    const int64_t left = across_.inputOf(area.left, 0), channels = stage_.source.channels();
    const int64_t width = inputsOf(across_, area.columns);
    const int64_t begin = std::clamp<int64_t>(-left, 0, width);
    const int64_t end = std::clamp(stage_.inputWidth - left, begin, width);
    const int64_t atOnce = ceilDiv(width, ceilDiv(width, pixelsAtOnce(channels)));
    for (int64_t row = 0; row < inputsOf(down_, area.rows); ++row, input += pitch_ * kSlice) {
      const int64_t y = down_.inputOf(area.top, 0) + row;
      if (y < 0 || y >= inputHeight_) {
        clear(input, 0, width);
        continue;
      }
      clear(input, 0, begin);
      for (int64_t x = begin; x < end; x += atOnce)
        readSourceAsSlices(stage_.source, addresses_, y * stage_.inputWidth + left + x,
                           {scratch, std::min(atOnce, end - x), channels},
                           inputHeight_ > 1 ? stage_.inputWidth : atOnce, stage_.shape.depth,
                           input + x * kSlice, sliceStride_);
      clear(input, end, width);
    }
  }

  void clear(Bf16 *row, int64_t begin, int64_t end) const {
    for (int64_t slice = 0; slice < stage_.shape.slices(); ++slice, row += sliceStride_)
      std::fill(row + begin * kSlice, row + end * kSlice, Bf16{});
  }

  void multiply(const Rectangle &area, int64_t corner, const Bf16 *input, const Rows &sums) const {
    std::vector<bf16::Run> runs;
    for (int64_t x = 0; x < area.columns; x += kRun)
      for (int64_t y = 0; y < area.rows; ++y)
        runs.push_back({input + (y * down_.stride * pitch_ + x * across_.stride) * kSlice,
                        sums[(y * columns_ + x) * stage_.scale() + corner % 2]});
    bf16::multiply(stage_.unit,
                   {.runs = runs,
                    .leftStride = across_.stride * kSlice,
                    .sumsStride = sums.stride * stage_.scale(),
                    .sliceStride = sliceStride_,
                    .taps = taps_[corner],
                    .right = addresses_.of<Bf16>(stage_.weights) + corner * stage_.shape.size(),
                    .shape = stage_.shape,
                    .bias = addresses_.of<float>(stage_.bias)});
  }

  void writeResult(const Rectangle &area, int64_t oddRow, const Rows &sums) const {
    const int64_t scale = stage_.scale(), width = area.columns * scale;
    const int64_t atOnce = pixelsAtOnce(sums.channels),
                  ahead = height_ > 1 ? scale * scale * width_ : atOnce;
    for (int64_t y = 0; y < area.rows; ++y) {
      for (int64_t x = 0; x < width; x += atOnce) {
        const int64_t first = (((area.top + y) * scale + oddRow) * width_ + area.left) * scale + x;
        const Rows pixels = sums.slice(y * columns_ * scale + x, std::min(atOnce, width - x));
        finishRows(stage_.steps, addresses_, first, pixels, stage_.result, ahead);
      }
    }
  }

  const AmxStage &stage_;
  const Addresses &addresses_;
  ops::ConvAxis down_;
  ops::ConvAxis across_;
  int64_t inputHeight_;
  /// Of the result, before any doubling.
  int64_t width_;
  int64_t height_;
  /// Of a task's rectangle.
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  /// Of a task's input.
  int64_t pitch_ = 0;
  int64_t sliceStride_ = 0;
  /// For each corner.
  std::vector<std::vector<int64_t>> taps_;
};

} // namespace

Job makeJob(const AmxStage &stage, const Addresses &addresses, int threads) {
  return AmxConvolution(stage, addresses, threads).job();
}

} // namespace npuvae::cpu
