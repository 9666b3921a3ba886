#include "compiler/dialect/nn/gradient.h"

#include "compiler/support/rearrange.h"
#include "ops/fast_products.h"
#include "ops/interpreter.h"
#include "ops/linear_attention.h"
#include "support/error.h"
#include "support/integer_math.h"

#include <llvm/ADT/TypeSwitch.h>

#include <cmath>

namespace npuvae::nn {
namespace {

/// A function's slope at every BF16 value. Differences spare each kind a derivative of its own.
class Slopes {
public:
  explicit Slopes(const ops::Pointwise &function) : slopes_(1 << 16) {
    for (size_t bits = 0; bits < slopes_.size(); ++bits) {
      const float x = Bf16{static_cast<uint16_t>(bits)}.toFloat();
      const float step = 0x1p-9F * std::max(std::abs(x), 1.0F);
      // No difference can step over a pole.
      slopes_[bits] = function.kind == ops::PointwiseKind::Reciprocal
                          ? -1 / (x * x)
                          : (function(x + step) - function(x - step)) / (2 * step);
    }
  }

  float at(float x) const { return slopes_[Bf16::from(x).bits]; }

private:
  std::vector<float> slopes_;
};

Floats times(const Floats &left, const Floats &right) {
  return zipElements(left.shape(), left, right, std::multiplies());
}

/// The gradient, spread out by the strides, is convolved with the flipped weights.
FloatTensor throughConv(ConvOp conv, const FloatTensor &gradient, ThreadPool &pool) {
  const auto [down, across, groups, depth, outputs] = geometryOf(conv);
  const Shape input = shapeOf(conv.getInput()), &result = gradient.shape;
  FloatTensor spread = FloatTensor::zeros(
      {input[0], input[1] + down.span() - 1, input[2] + across.span() - 1, result[3]});
  for (int64_t pixel = 0; pixel < result[0] * result[1] * result[2]; ++pixel) {
    const int64_t y = down.inputOf(pixel / result[2] % result[1], down.taps - 1);
    const int64_t x = across.inputOf(pixel % result[2], across.taps - 1);
    const int64_t row = pixel / result[2] / result[1] * spread.shape[1] + y;
    if (y >= 0 && y < spread.shape[1] && x >= 0 && x < spread.shape[2])
      std::copy_n(&gradient.values[pixel * result[3]], result[3],
                  &spread.values[(row * spread.shape[2] + x) * result[3]]);
  }
  const int64_t taps = down.taps * across.taps;
  const Floats flipped = constantValue(conv.getWeights())
                             .reshaped({groups, outputs, depth, taps})
                             .sliced(3, taps - 1, taps, -1)
                             .transposed({0, 2, 3, 1})
                             .reshaped({input[3], down.taps, across.taps, outputs});
  return reference::fastConv(
      spread, toTensor(flipped), FloatTensor::zeros({input[3]}), pool,
      {.dilations = {down.dilation, across.dilation}, .pads = {{0, 0, 0, 0}}, .groups = groups});
}

/// Besides scaling the gradient, a norm takes out what would only move a group's mean or variance.
FloatTensor throughGroupNorm(GroupNormOp norm, FloatTensor input, FloatTensor gradient,
                             ThreadPool &pool) {
  const std::vector<float> gamma = constantValue(norm.getScale()).toVector(),
                           beta = constantValue(norm.getShift()).toVector();
  const auto groups = static_cast<int64_t>(norm.getGroups());
  const int64_t channels = input.channels(), width = channels / groups;
  const int64_t perImage = std::ssize(input.values) / input.shape[0];
  const double count = static_cast<double>(perImage) / static_cast<double>(groups);
  const Slopes silu({ops::PointwiseKind::Silu});
  const bool hasSilu = norm.getSilu();
  const float epsilon = norm.getEpsilon().convertToFloat();
  // A task takes whole cache lines of each pixel, so that no line is fetched for two.
  constexpr int64_t kLineChannels = 16;
  const int64_t perTask = std::min(ceilDiv(2 * kLineChannels, width), groups);
  const int64_t tasksPerImage = ceilDiv(groups, perTask);
  pool.forEach(input.shape[0] * tasksPerImage, [&](int64_t task, int) {
    const int64_t start = task / tasksPerImage * perImage;
    const int64_t first = task % tasksPerImage * perTask * width;
    const int64_t own = std::min(perTask * width, channels - first);
    // Gives each channel its group's means of the two terms.
    const auto meansOf = [&](const auto &terms) {
      std::vector<std::array<double, 2>> sums(own), means(own);
      for (int64_t at = start + first; at < start + perImage; at += channels) {
        for (int64_t channel = 0; channel < own; ++channel) {
          const auto [a, b] =
              terms(input.values[at + channel], gradient.values[at + channel], channel);
          sums[channel][0] += a;
          sums[channel][1] += b;
        }
      }
      for (int64_t channel = 0; channel < own; ++channel)
        for (int64_t other = channel / width * width, end = other + width; other < end; ++other)
          means[channel] = {means[channel][0] + sums[other][0] / count,
                            means[channel][1] + sums[other][1] / count};
      return means;
    };
    const std::vector moments =
        meansOf([](double x, float, int64_t) { return std::pair(x, x * x); });
    std::vector<double> scales;
    scales.reserve(own);
    for (const auto [mean, squares] : moments)
      scales.push_back(1 / std::sqrt(std::max(squares - mean * mean, 0.0) + epsilon));
    const std::vector along = meansOf([&](float &x, float &slope, int64_t channel) {
      const float factor = gamma[first + channel];
      x = static_cast<float>((x - moments[channel][0]) * scales[channel]);
      slope *= factor * (hasSilu ? silu.at(x * factor + beta[first + channel]) : 1);
      return std::pair(slope, slope * x);
    });
    for (int64_t at = start + first; at < start + perImage; at += channels) {
      for (int64_t channel = 0; channel < own; ++channel) {
        float &slope = gradient.values[at + channel];
        slope =
            static_cast<float>(scales[channel] * (slope - along[channel][0] -
                                                  input.values[at + channel] * along[channel][1]));
      }
    }
  });
  return gradient;
}

FloatTensor throughPixelNorm(PixelNormOp norm, FloatTensor input, FloatTensor gradient) {
  const int64_t length = input.channels();
  for (int64_t row = 0; row < std::ssize(input.values); row += length) {
    const auto x = std::span(input.values).subspan(row, length);
    const auto slopes = std::span(gradient.values).subspan(row, length);
    const auto meanOf = [&](std::span<const float> a, std::span<const float> b) {
      return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(length);
    };
    if (norm.getCenters()) {
      for (const std::span<float> values : {x, slopes}) {
        const double mean =
            std::reduce(values.begin(), values.end(), 0.0) / static_cast<double>(length);
        for (float &value : values)
          value -= static_cast<float>(mean);
      }
    }
    const double square = meanOf(x, x) + norm.getEpsilon().convertToFloat();
    const double along = meanOf(x, slopes) / square, scale = 1 / std::sqrt(square);
    std::ranges::transform(x, slopes, slopes.begin(), [=](float value, float slope) {
      return static_cast<float>(scale * (slope - value * along));
    });
  }
  return gradient;
}

FloatTensor throughSoftmax(const FloatTensor &result, FloatTensor gradient) {
  const int64_t length = result.channels();
  for (int64_t row = 0; row < std::ssize(result.values); row += length) {
    const auto weights = std::span(result.values).subspan(row, length);
    const auto slopes = std::span(gradient.values).subspan(row, length);
    const float mean = std::inner_product(weights.begin(), weights.end(), slopes.begin(), 0.0F);
    std::ranges::transform(weights, slopes, slopes.begin(),
                           [=](float weight, float slope) { return weight * (slope - mean); });
  }
  return gradient;
}

/// Adds each pixel of a block to the pixel that it came from: to the same channels if the block
/// repeats that pixel, and otherwise to channels of its own.
FloatTensor gatherBlocks(const FloatTensor &gradient, const Shape &input, int64_t height,
                         int64_t width) {
  FloatTensor result = FloatTensor::zeros(input);
  const Shape &shape = gradient.shape;
  for (int64_t pixel = 0; pixel < shape[0] * shape[1] * shape[2]; ++pixel) {
    const int64_t image = pixel / shape[2] / shape[1], y = pixel / shape[2] % shape[1],
                  x = pixel % shape[2];
    const int64_t source = (image * input[1] + y / height) * input[2] + x / width;
    float *to =
        &result.values[source * input[3] + (y % height * width + x % width) * shape[3] % input[3]];
    std::transform(to, to + shape[3], &gradient.values[pixel * shape[3]], to, std::plus());
  }
  return result;
}

} // namespace

void Tape::record(mlir::Value value, const Floats &values) {
  if (!isConstant(value) &&
      (value.getDefiningOp<SoftmaxOp>() ||
       llvm::any_of(value.getUsers(), llvm::IsaPred<GroupNormOp, PixelNormOp, PointwiseOp, ExpOp,
                                                    MatMulOp, MulOp, LinearAttentionOp>))) {
    const Floats ordered = values.rowMajor();
    kept_[value] = toBf16Parts({ordered.data(), ordered.data() + ordered.size()});
  }
}

FloatTensor Tape::valuesOf(mlir::Value value) const {
  return reference::widen(shapeOf(value), kept_.at(value));
}

std::vector<Floats> Tape::pullBack(mlir::Operation *op, const Floats &gradient,
                                   ThreadPool &pool) const {
  using reference::transpose;
  using Gradients = std::vector<Floats>;
  const mlir::Value input = op->getOperand(0);
  const Shape shape = shapeOf(input);
  const auto product = [&](const FloatTensor &left, const FloatTensor &right) {
    return toArray(reference::fastMatMul(left, right, pool));
  };
  return llvm::TypeSwitch<mlir::Operation *, Gradients>(op)
      .Case([&](ReshapeOp) { return Gradients{gradient.reshaped(shape)}; })
      .Case([&](AddOp) { return Gradients{gradient, gradient}; })
      .Case([&](MulOp mul) {
        return Gradients{times(gradient, toArray(valuesOf(mul.getRhs()))),
                         times(gradient, toArray(valuesOf(input)))};
      })
      .Case([&](AffineOp affine) {
        return Gradients{times(gradient, constantValue(affine.getScale()))};
      })
      .Case([&](PointwiseOp each) {
        const Slopes slopes(each.function());
        return Gradients{zipElements(shape, gradient, toArray(valuesOf(input)),
                                     [&](float slope, float x) { return slope * slopes.at(x); })};
      })
      .Case([&](ExpOp) {
        return Gradients{times(gradient, toArray(reference::exponential(valuesOf(input))))};
      })
      .Case([&](GatherPixelsOp gather) {
        return Gradients{scattered(scattered(gradient, 2, gather.picked(2).indices(), shape[2]), 1,
                                   gather.picked(1).indices(), shape[1])};
      })
      .Case([&](GroupNormOp norm) {
        return Gradients{
            toArray(throughGroupNorm(norm, valuesOf(input), toTensor(gradient), pool))};
      })
      .Case([&](PixelNormOp norm) {
        return Gradients{toArray(throughPixelNorm(norm, valuesOf(input), toTensor(gradient)))};
      })
      .Case([&](SoftmaxOp softmax) {
        return Gradients{toArray(throughSoftmax(valuesOf(softmax), toTensor(gradient)))};
      })
      .Case([&](ConvOp conv) {
        return Gradients{toArray(throughConv(conv, toTensor(gradient), pool))};
      })
      .Case([&](LinearOp linear) {
        return Gradients{product(toTensor(gradient), toTensor(constantValue(linear.getWeights())))};
      })
      .Case([&](MatMulOp matMul) {
        const FloatTensor slopes = toTensor(gradient), left = valuesOf(input),
                          right = valuesOf(matMul.getRhs());
        return matMul.getTransposeRhs()
                   ? Gradients{product(slopes, right), product(transpose(slopes), left)}
                   : Gradients{product(slopes, transpose(right)), product(transpose(left), slopes)};
      })
      .Case([&](LinearAttentionOp attention) {
        auto [queries, keys, values] = reference::linearAttentionGradients(
            {valuesOf(input), valuesOf(attention.getKeys()), valuesOf(attention.getValues())},
            attention.params(), toTensor(gradient), pool);
        return Gradients{toArray(std::move(queries)), toArray(std::move(keys)),
                         toArray(std::move(values))};
      })
      .Case([&](UpsampleOp) {
        const Shape &large = gradient.shape();
        return Gradients{toArray(
            gatherBlocks(toTensor(gradient), shape, large[1] / shape[1], large[2] / shape[2]))};
      })
      .Case([&](DepthToSpaceOp blocks) {
        return Gradients{
            toArray(gatherBlocks(toTensor(gradient), shape, blocks.getBlockHeightAttr().getInt(),
                                 blocks.getBlockWidthAttr().getInt()))};
      })
      .Default([](mlir::Operation *other) -> Gradients {
        throw Error("{} has no derivative", other->getName().getStringRef().str());
      });
}

void Tape::propagateBack(mlir::func::FuncOp function, llvm::ArrayRef<Floats> weights,
                         ThreadPool &pool, const Progress &progress,
                         const Observer &observer) const {
  mlir::Block &body = function.front();
  double totalWork = 0, workDone = 0;
  for (mlir::Operation &op : body.without_terminator())
    totalWork += workOf(op);

  llvm::DenseMap<mlir::Value, Floats> gradients;
  const auto add = [&](mlir::Value value, const Floats &more) {
    if (const auto [entry, isNew] = gradients.try_emplace(value, more); !isNew)
      entry->second = zipElements(more.shape(), entry->second, more, std::plus());
  };
  for (const auto [output, gradient] :
       llvm::zip_equal(body.getTerminator()->getOperands(), weights))
    add(output, gradient);
  for (mlir::Operation &op : llvm::reverse(body.without_terminator())) {
    workDone += workOf(op);
    const auto found = gradients.find(op.getResult(0));
    if (found == gradients.end())
      continue;
    const Floats gradient = std::move(found->second);
    gradients.erase(found);
    observer(&op, gradient);
    for (const auto [operand, more] : llvm::zip(op.getOperands(), pullBack(&op, gradient, pool)))
      add(operand, more);
    if (progress)
      progress(workDone / totalWork);
  }
}

} // namespace npuvae::nn
