#include "compiler/dialect/nn/transforms/frame_convolution.h"

#include "compiler/dialect/nn/transforms/patterns.h"
#include "compiler/dialect/nn/transforms/shared_constant.h"
#include "compiler/support/rearrange.h"

#include <llvm/ADT/MapVector.h>

#include <map>

namespace npuvae::nn {
namespace {

/// The weights and biases of a convolution's terms. Each is made once, however many frames use it.
class TermConstants {
public:
  TermConstants(mlir::OpBuilder &builder, ConvOp conv, const AxisSplit &inputs,
                const AxisSplit &outputs)
      : builder_(builder), conv_(conv), columns_(inputs.indicesByFrame()),
        rows_(outputs.indicesByFrame()) {
    for (Shape &columns : columns_)
      columns.resize(columns.size() / geometryOf(conv).groups);
  }

  /// The taps are the frames along the input's channels.
  mlir::Value weights(int64_t output, const Shape &taps) {
    mlir::Value &constant = weights_[{output, taps}];
    if (constant)
      return constant;
    const Floats all = constantValue(conv_.getWeights());
    const auto ofTap = [&](int64_t tap) {
      return rowsFor(output, columns_.size() == 1 ? all : gathered(all, 1, columns_[tap]));
    };
    Floats sum = ofTap(taps.front());
    for (const int64_t tap : llvm::drop_begin(taps))
      sum = zipElements(sum.shape(), sum, ofTap(tap), std::plus());
    return constant = createSharedConstant(builder_, conv_.getLoc(), sum);
  }

  mlir::Value bias(int64_t output, bool isFirstTerm) {
    const Floats bias = rowsFor(output, constantValue(conv_.getBias()));
    return createSharedConstant(builder_, conv_.getLoc(),
                                isFirstTerm ? bias : Floats::filled(bias.shape(), 0));
  }

private:
  Floats rowsFor(int64_t output, const Floats &all) const {
    return rows_.size() == 1 ? all : gathered(all, 0, rows_[output]);
  }

  mlir::OpBuilder &builder_;
  ConvOp conv_;
  std::vector<Shape> columns_;
  std::vector<Shape> rows_;
  std::map<std::pair<int64_t, Shape>, mlir::Value> weights_;
};

} // namespace

bool canSumOverFrames(ConvOp conv, const AxisSplit &channels) {
  const int64_t groups = geometryOf(conv).groups;
  return groups == 1 || (!channels.factors().front().countsFrames &&
                         channels.factors().front().extent % groups == 0);
}

Frames convolveFrames(mlir::OpBuilder &builder, ConvOp conv, const Frames &input,
                      const AxisSplit &outputs) {
  const AxisSplit &inputs = input.split.axes.back();
  FrameSplit split = FrameSplit::none(shapeOf(conv));
  split.axes.front() = input.split.axes.front();
  split.axes.back() = outputs;
  ops::ConvGeometry geometry = geometryOf(conv);
  geometry.groupDepth /= inputs.frames();
  geometry.groupOutputs /= outputs.frames();

  TermConstants constants(builder, conv, inputs, outputs);
  return Frames::generate(split, [&](int64_t frame) {
    const int64_t first = frame / outputs.frames() * inputs.frames();
    const int64_t output = frame % outputs.frames();
    llvm::MapVector<mlir::Value, Shape> terms;
    for (int64_t tap = 0; tap < inputs.frames(); ++tap)
      if (const mlir::Value image = input[first + tap])
        terms[image].push_back(tap);
    // The bias is left, and needs a convolution to carry it.
    if (terms.empty())
      terms[FrameBuilder(builder, conv.getLoc()).withZeros(input)[first]] = {0};
    mlir::Value sum;
    for (const auto &[image, taps] : terms) {
      const mlir::Value weights = constants.weights(output, taps);
      const mlir::Value term = createConv(builder, conv.getLoc(), image, weights,
                                          constants.bias(output, !sum), geometry);
      sum = addTo(sum, term, builder);
    }
    return sum;
  });
}

} // namespace npuvae::nn
