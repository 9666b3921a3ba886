// Holds each layer of a bundle's op list to the same layer of its model in fp32.
#pragma once

#include "compiler/driver/exact_layers.h"
#include "support/float_array.h"
#include "tools/check/excerpt.h"
#include "tools/common/picture.h"

namespace npuvae::tool {

/// Rounding to BFP16 leaves a product about 40 dB. An error four times that size stands out.
constexpr double kStandsOutBelowDb = 28;

struct LayerError {
  compiler::Layer layer;
  /// The SNR of its result when it is fed the fp32 results of the layers before it.
  double ownDb;
  /// The SNR of its result when it is fed the bundle's.
  double accumulatedDb;
  /// An estimate of the sum of the squared errors that its own error causes in the picture.
  double effect;
  /// The part of that which its result's rounding to BF16 causes, and raising would leave. Only the
  /// first list's layers that can be raised have it.
  double roundingEffect;
  /// Whether `--precise` with its first node would change it.
  bool canBeRaised;

  bool standsOut() const { return !(ownDb >= kStandsOutBelowDb); }
};

struct LayerErrors {
  /// For each op list, and each layer.
  std::vector<std::vector<LayerError>> layers;
  /// What the layers give together in fp32, with the channels last.
  compiler::ExactLayers::Tensors exactOutputs;
};

struct ComparisonOptions {
  /// For each output; none for state. What is clipped away costs a picture nothing.
  std::vector<std::optional<PixelRange>> ranges;
  int threads = 0;
  /// Without this, no layer is run a second time for its accumulated SNR.
  bool accumulates = true;
};

/// The ranges for ComparisonOptions, given that of the float outputs.
std::vector<std::optional<PixelRange>> rangesOf(const meta::ModelInterface &interface,
                                                PixelRange range);

/// The values for each of the op list's inputs, given those for each of the model's.
compiler::ExactLayers::Tensors storedInputsOf(const meta::ModelInterface &interface,
                                              const std::vector<FloatArray> &inputs);

class LayerComparison {
public:
  /// Throws unless each list has an op for each of the model's layers. The lists must agree on
  /// which attentions have split scores.
  LayerComparison(const importer::ModelSource &source, const meta::ModelInterface &interface,
                  std::vector<ops::OpList> lists);

  /// Takes the values of each input, with the channels last. It is far quicker after
  /// keepFreedMemory().
  LayerErrors measure(const compiler::ExactLayers::Tensors &portValues,
                      const ComparisonOptions &options, const Progress &progress);

private:
  /// An op list, cut where the layers end.
  struct CutList {
    CutList(const ops::OpList &list, const std::vector<compiler::Layer> &layers);

    /// For each layer: the op that writes its result, and all the ops that compute it.
    std::vector<const ops::Op *> lastOps;
    std::vector<Excerpt> excerpts;
    /// For each layer, the layers whose results it reads. The inputs count on from the last layer.
    std::vector<std::vector<size_t>> sources;
  };

  std::vector<ops::OpList> lists_;
  compiler::ExactLayers exact_;
  std::vector<CutList> cutLists_;
};

} // namespace npuvae::tool
