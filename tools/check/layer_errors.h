// Holds each layer of a bundle's op list to the same layer of its model in fp32.
#pragma once

#include "compiler/driver/exact_layers.h"
#include "tools/check/piece.h"

namespace npuvae::tool {

/// Rounding to BFP16 leaves a product about 40 dB. An error four times that size stands out.
constexpr double kStandsOutBelowDb = 28;

struct LayerError {
  compiler::Layer layer;
  /// The SNR of its result when it is fed the fp32 results of the layers before it.
  double ownDb;
  /// The SNR of its result when it is fed the bundle's.
  double accumulatedDb;

  bool standsOut() const { return !(ownDb >= kStandsOutBelowDb); }
};

struct LayerErrors {
  std::vector<LayerError> layers;
  /// What the layers give together in fp32, with the channels last.
  std::vector<float> exactOutput;
};

class LayerComparison {
public:
  /// Throws unless the list has an op for each of the model's layers.
  LayerComparison(const std::filesystem::path &model, const Shape &inputShape, ops::OpList list);

  /// The latent has the channels last.
  LayerErrors measure(std::vector<float> latent, int threads, const Progress &progress) const;

private:
  compiler::ExactLayers exact_;
  ops::OpList list_;
  /// For each layer: its result in the list, and the ops that compute it.
  std::vector<ops::TensorId> results_;
  std::vector<Piece> pieces_;
  std::map<ops::TensorId, size_t> lastReader_;
};

} // namespace npuvae::tool
