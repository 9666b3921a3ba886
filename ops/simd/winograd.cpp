#include "ops/simd/winograd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vectors-inl.h"

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace npuvae::cpu::HWY_NAMESPACE {
namespace {

using namespace winograd;

/// A processor follows fewer streams by itself than there are points, so the transforms prefetch.
constexpr int64_t kAhead = 2 * kLine;

HWY_INLINE Floats mulAdd(float factor, Floats x, Floats addend) {
  return hn::MulAdd(splat(factor), x, addend);
}

// Each one-dimensional transform treats a pair of points p and -p as an even and an odd part.

struct FilterTransform {
  static constexpr int kFrom = kKernel, kTo = kWindow;

  static HWY_INLINE void apply(const Floats (&g)[kFrom], Floats (&to)[kTo]) {
    const Floats even[] = {splat(-2.0F / 9) * (g[0] + g[2]),
                           splat(1.0F / 90) * mulAdd(4, g[2], g[0]),
                           splat(8.0F / 45) * mulAdd(4, g[0], g[2])};
    constexpr float kOdd[] = {-2.0F / 9, 1.0F / 45, 16.0F / 45};
    to[0] = g[0];
    for (int pair = 0; pair < 3; ++pair) {
      to[1 + 2 * pair] = mulAdd(kOdd[pair], g[1], even[pair]);
      to[2 + 2 * pair] = mulAdd(-kOdd[pair], g[1], even[pair]);
    }
    to[7] = g[2];
  }
};

struct InputTransform {
  static constexpr int kFrom = kWindow, kTo = kWindow;

  static HWY_INLINE void apply(const Floats (&d)[kFrom], Floats (&to)[kTo]) {
    const Floats even[] = {mulAdd(-4.25F, d[4], d[2] + d[6]),
                           mulAdd(-1.25F, d[4], mulAdd(0.25F, d[2], d[6])),
                           mulAdd(-5, d[4], mulAdd(4, d[2], d[6]))};
    const Floats odd[] = {mulAdd(-4.25F, d[3], d[1] + d[5]),
                          mulAdd(-5, d[3], mulAdd(4, d[5], d[1])),
                          mulAdd(-5, d[3], mulAdd(4, d[1], d[5]))};
    constexpr float kOdd[] = {1, 0.5F, 0.5F};
    to[0] = mulAdd(5.25F, d[4] - d[2], d[0] - d[6]);
    for (int pair = 0; pair < 3; ++pair) {
      to[1 + 2 * pair] = mulAdd(kOdd[pair], odd[pair], even[pair]);
      to[2 + 2 * pair] = mulAdd(-kOdd[pair], odd[pair], even[pair]);
    }
    to[7] = mulAdd(5.25F, d[3] - d[5], d[7] - d[1]);
  }
};

struct OutputTransform {
  static constexpr int kFrom = kWindow, kTo = kTile;

  static HWY_INLINE void apply(const Floats (&m)[kFrom], Floats (&to)[kTo]) {
    const Floats even[] = {m[1] + m[2], m[3] + m[4], m[5] + m[6]};
    const Floats odd[] = {m[1] - m[2], m[3] - m[4], m[5] - m[6]};
    to[0] = m[0] + even[0] + even[1] + even[2];
    to[1] = mulAdd(2, odd[1], mulAdd(0.5F, odd[2], odd[0]));
    to[2] = mulAdd(4, even[1], mulAdd(0.25F, even[2], even[0]));
    to[3] = mulAdd(8, odd[1], mulAdd(0.125F, odd[2], odd[0]));
    to[4] = mulAdd(16, even[1], mulAdd(0.0625F, even[2], even[0]));
    to[5] = mulAdd(32, odd[1], mulAdd(0.03125F, odd[2], odd[0])) + m[7];
  }
};

/// Transforms the columns of `read(y, x)`, then the rows, and calls `write(y, x, value)`.
template <typename Transform, typename Read, typename Write>
HWY_INLINE void transformSquare(Read read, Write write) {
  constexpr int kFrom = Transform::kFrom, kTo = Transform::kTo;
  Floats halfway[kTo][kFrom];
  for (int x = 0; x < kFrom; ++x) {
    Floats from[kFrom], to[kTo];
    for (int y = 0; y < kFrom; ++y)
      from[y] = read(y, x);
    Transform::apply(from, to);
    for (int y = 0; y < kTo; ++y)
      halfway[y][x] = to[y];
  }
  for (int y = 0; y < kTo; ++y) {
    Floats to[kTo];
    Transform::apply(halfway[y], to);
    for (int x = 0; x < kTo; ++x)
      write(y, x, to[x]);
  }
}

/// `read(out, in, tap)` gives the weights of a vector of outputs.
template <typename Read>
HWY_INLINE void transformWeights(Read read, const PackedShape &shape, int64_t first, int64_t count,
                                 float *filters) {
  const int64_t panel = cpu::panelWidth(), width = padded(shape.columns),
                stride = filterStride(shape);
  // Filters that outgrow the caches need not be read before they are written, a whole line at once.
  constexpr int64_t kCachedFloats = 8 << 20;
  const bool bypassesCaches = kLanes == kLine && kPoints * stride > kCachedFloats;
  for (int64_t panelStart = 0; panelStart < width; panelStart += panel) {
    for (int64_t in = first; in < first + count; ++in) {
      float *to = filters + shape.offset(in, panelStart, panel);
      for (int64_t out = panelStart; out < std::min(width, panelStart + panel);
           out += kLanes, to += kLanes) {
        transformSquare<FilterTransform>(
            [=](int y, int x) HWY_ATTR { return read(out, in, y * kKernel + x); },
            [=](int y, int x, Floats value) HWY_ATTR {
              if (bypassesCaches)
                hn::Stream(value, kFloats, to + (y * kWindow + x) * stride);
              else
                store(value, to + (y * kWindow + x) * stride);
            });
      }
    }
  }
  hwy::FlushStream();
}

HWY_INLINE Floats decode(const BlockLine &line, int64_t lane, int64_t value) {
  constexpr hn::RebindToSigned<FloatTag> kIntegers;
  constexpr hn::Rebind<int8_t, FloatTag> kMantissas;
  constexpr hn::Rebind<uint8_t, FloatTag> kExponents;
  constexpr float kMantissaStep = 1.0F / (1 << (Bfp16Block::kBias - 127));
  const auto mantissas =
      hn::PromoteTo(kIntegers, hn::LoadU(kMantissas, &line.mantissas[value][lane]));
  const Words exponents = hn::PromoteTo(kWords, hn::LoadU(kExponents, &line.exponents[lane]));
  return hn::ConvertTo(kFloats, mantissas) * splat(kMantissaStep) *
         hn::BitCast(kFloats, hn::ShiftLeft<23>(exponents));
}

void transformFilters(const BlockLine *weights, int64_t parts, const PackedShape &shape,
                      int64_t first, int64_t count, float *filters) {
  const int64_t toLowPart = BlockLine::countPerPart(shape);
  transformWeights(
      [=](int64_t out, int64_t in, int tap) HWY_ATTR {
        const BlockLine *line = weights + BlockLine::indexOf(shape, out, in) + tap;
        const int64_t lane = out % kLine, value = in % Bfp16Block::kValues;
        const Floats high = decode(*line, lane, value);
        return parts == 1 ? high : high + decode(line[toLowPart], lane, value);
      },
      shape, first, count, filters);
}

void transformFloatFilters(const float *weights, const PackedShape &shape, int64_t first,
                           int64_t count, float *filters) {
  transformWeights(
      [=](int64_t out, int64_t in, int tap) HWY_ATTR {
        return load(weights + ((out / kLine * shape.depth + in) * kTaps + tap) * kLine +
                    out % kLine);
      },
      shape, first, count, filters);
}

void transformInput(const Strip &strip, const Spectra &spectra) {
  const int64_t down = strip.rowStride, across = strip.pixels.stride, step = spectra.pointStride;
  for (int64_t tile = 0; tile < spectra.tiles.count; ++tile) {
    for (int64_t channel = 0; channel < spectra.tiles.channels; channel += kLanes) {
      const float *from = strip.pixels[tile * kTile] + channel;
      float *to = spectra.tiles[tile] + channel;
      transformSquare<InputTransform>([=](int y, int x)
                                          HWY_ATTR { return load(from + y * down + x * across); },
                                      [=](int y, int x, Floats value) HWY_ATTR {
                                        prefetch(to + (y * kWindow + x) * step + kAhead);
                                        store(value, to + (y * kWindow + x) * step);
                                      });
    }
  }
}

void transformOutput(const Spectra &spectra, const float *bias, const Strip &strip) {
  const int64_t down = strip.rowStride, across = strip.pixels.stride, step = spectra.pointStride;
  for (int64_t tile = 0; tile < spectra.tiles.count; ++tile) {
    for (int64_t channel = 0; channel < padded(spectra.tiles.channels); channel += kLanes) {
      const float *from = spectra.tiles[tile] + channel;
      float *to = strip.pixels[tile * kTile] + channel;
      const Floats offset = load(bias + channel);
      transformSquare<OutputTransform>(
          [=](int y, int x) HWY_ATTR {
            prefetch(from + (y * kWindow + x) * step + kAhead);
            return load(from + (y * kWindow + x) * step);
          },
          [&](int y, int x, Floats value)
              HWY_ATTR { store(value + offset, to + y * down + x * across); });
    }
  }
}

} // namespace
} // namespace npuvae::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuvae::cpu {

HWY_EXPORT(transformFilters);
HWY_EXPORT(transformFloatFilters);
HWY_EXPORT(transformInput);
HWY_EXPORT(transformOutput);

void winograd::transformFilters(const BlockLine *weights, int64_t parts, const PackedShape &shape,
                                int64_t first, int64_t count, float *filters) {
  HWY_DYNAMIC_DISPATCH(transformFilters)(weights, parts, shape, first, count, filters);
}

void winograd::transformFilters(const float *weights, const PackedShape &shape, int64_t first,
                                int64_t count, float *filters) {
  HWY_DYNAMIC_DISPATCH(transformFloatFilters)(weights, shape, first, count, filters);
}

void winograd::transformInput(const Strip &strip, const Spectra &spectra) {
  HWY_DYNAMIC_DISPATCH(transformInput)(strip, spectra);
}

void winograd::transformOutput(const Spectra &spectra, const float *bias, const Strip &strip) {
  HWY_DYNAMIC_DISPATCH(transformOutput)(spectra, bias, strip);
}

} // namespace npuvae::cpu
#endif
