// The job of a 3x3 convolution. A task takes a run of Winograd tiles, in reading order, all the way
// from the stored input to the stored result.
#include "ops/simd/winograd.h"
#include "runtime/cpu/kernels/row_kernels.h"
#include "runtime/cpu/row_steps.h"

namespace npuvae::cpu {
namespace {

using namespace winograd;

/// The tiles that are read and transformed together. Their pixels fit the second-level cache.
constexpr int64_t kTilesPerStrip = 4;

/// A task reads every filter once, so wide layers, whose filters outgrow the caches, take more
/// tiles at a time. The tasks come out nearly equal, and in whole rounds of the threads.
int64_t chooseTilesPerTask(int64_t tiles, int64_t channels, int threads) {
  const int64_t wanted = std::clamp(channels / 8, 6 * kRowGroup, 16 * kRowGroup);
  const int64_t tasks = roundUp(ceilDiv(tiles, wanted), threads);
  return ceilDiv(tiles, tasks);
}

int64_t windowWidth(int64_t tiles) {
  return tiles * kTile + kKernel - 1;
}

/// An odd number of lines, so that blocks this far apart fall into different cache sets.
int64_t blockStride(int64_t rows, int64_t channels) {
  return (rows * scratchStride(channels) / kLine | 1) * kLine;
}

class Convolution {
public:
  Convolution(const ConvStage &stage, const Addresses &addresses, int threads)
      : stage_(stage), addresses_(addresses), height_(stage.result.rows / stage.width),
        tilesAcross_(ceilDiv(stage.width, kTile)), tiles_(tilesAcross_ * ceilDiv(height_, kTile)),
        widest_(std::max(stage.source.channels(), stage.result.channels)),
        repeatsPixels_(stage.source.repeatsPixels()),
        tilesPerTask_(stage.tilesPerTask > 0 ? stage.tilesPerTask
                                             : chooseTilesPerTask(tiles_, widest_, threads)),
        pointStride_(blockStride(tilesPerTask_, widest_)),
        rowStride_(blockStride(windowWidth(kTilesPerStrip), widest_)) {}

  Job job() const {
    const double perTile = kPoints * (stage_.filters.shape.size() + kCostPerValue * widest_);
    return {.tasks = ceilDiv(tiles_, tilesPerTask_),
            .scratchFloats = kWindow * rowStride_ + (1 + kPoints) * pointStride_,
            .cost = tiles_ * perTile,
            .run = [*this](int64_t task, float *scratch) { run(task, scratch); }};
  }

private:
  void run(int64_t task, float *scratch) const {
    const PackedShape &shape = stage_.filters.shape;
    const int64_t first = task * tilesPerTask_, count = std::min(tilesPerTask_, tiles_ - first);
    // Each point's sums replace the previous point's inputs, which are still in the cache.
    float *slots = scratch + kWindow * rowStride_;
    const Spectra sums{{slots, count, shape.columns}, pointStride_};
    const Spectra inputs{{slots + pointStride_, count, shape.depth}, pointStride_};

    forEachStrip(first, inputs, [&](int64_t top, int64_t left, const Spectra &part) {
      transformInput(readWindow(top - 1, left - 1, windowWidth(part.tiles.count), scratch), part);
    });
    const float *filters = addresses_.of<float>(stage_.filters.buffer);
    for (int point = 0; point < kPoints; ++point) {
      if (repeatsPixels_ && vanishesWhenUpsampled(point))
        clear(sums.point(point));
      else
        multiply(inputs.point(point), filters + point * filterStride(shape), shape, nullptr,
                 sums.point(point));
    }
    forEachStrip(first, sums, [&](int64_t top, int64_t left, const Spectra &part) {
      const int64_t width = std::min(part.tiles.count * kTile, stage_.width - left);
      const Strip strip{{scratch, width, shape.columns}, rowStride_};
      transformOutput(part, addresses_.of<float>(stage_.bias), strip);
      writeStrip(top, left, strip);
    });
  }

  /// Calls `body(top pixel, left pixel, part of the spectra)` for a few adjacent tiles at a time.
  template <typename Body>
  void forEachStrip(int64_t firstTile, const Spectra &spectra, Body body) const {
    for (int64_t done = 0; done < spectra.tiles.count;) {
      const int64_t y = (firstTile + done) / tilesAcross_, x = (firstTile + done) % tilesAcross_;
      const int64_t count =
          std::min({kTilesPerStrip, tilesAcross_ - x, spectra.tiles.count - done});
      body(y * kTile, x * kTile, Spectra{spectra.tiles.slice(done, count), spectra.pointStride});
      done += count;
    }
  }

  /// Pixels outside the image are zero.
  Strip readWindow(int64_t top, int64_t left, int64_t width, float *scratch) const {
    const Strip window{{scratch, width, stage_.source.channels()}, rowStride_};
    const int64_t begin = std::max<int64_t>(0, -left), end = std::min(width, stage_.width - left);
    for (int64_t y = top; y < top + kWindow; ++y) {
      const Rows row = window.row(y - top);
      if (y < 0 || y >= height_) {
        clear(row);
        continue;
      }
      clear(row.slice(0, begin));
      readSource(stage_.source, addresses_, y * stage_.width + left + begin,
                 row.slice(begin, end - begin));
      clear(row.slice(end, width - end));
    }
    return window;
  }

  void writeStrip(int64_t top, int64_t left, const Strip &strip) const {
    for (int64_t y = top; y < std::min(top + kTile, height_); ++y) {
      const int64_t first = y * stage_.width + left;
      finishRows(stage_.steps, addresses_, first, strip.row(y - top), stage_.result,
                 strip.pixels.count);
    }
  }

  static void clear(const Rows &rows) { std::fill(rows[0], rows[rows.count], 0.0F); }

  const ConvStage &stage_;
  const Addresses &addresses_;
  int64_t height_;
  int64_t tilesAcross_;
  int64_t tiles_;
  int64_t widest_;
  bool repeatsPixels_;
  int64_t tilesPerTask_;
  int64_t pointStride_;
  int64_t rowStride_;
};

} // namespace

Job makeJob(const ConvStage &stage, const Addresses &addresses, int threads) {
  return Convolution(stage, addresses, threads).job();
}

} // namespace npuvae::cpu
