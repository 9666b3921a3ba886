// What each layer of a compiled model should compute, for finding the one that does not.
#pragma once

#include "compiler/import/model_source.h"
#include "ops/op_list.h"
#include "support/progress.h"

#include <functional>
#include <memory>
#include <span>

namespace npuvae::compiler {

/// ONNX nodes that compile to one step, such as the ten that spell a group norm with SiLU.
struct Layer {
  /// The node that names the layer comes first.
  std::vector<std::string> nodes;
  /// Such as "conv" or "group_norm".
  std::string kind;
  /// The name of the op that writes its result in the model's op list.
  std::string op;
  /// Its result has this shape, with the channels last.
  Shape shape;
};

/// A model as the front end sees it just before it chooses number formats: in fp32, weights too.
class ExactLayers {
public:
  /// The shapes are the model's own. `list` was compiled from the model, and shows in which
  /// attentions the keys are centred.
  ExactLayers(const importer::ModelSource &source, const std::vector<Shape> &inputShapes,
              const ops::OpList &list);
  ~ExactLayers();

  /// In run order.
  const std::vector<Layer> &layers() const { return layers_; }

  /// All values have the channels last. Those of the model are a list for each input or output.
  using Tensors = std::vector<std::vector<float>>;
  using Visitor = std::function<void(size_t layer, std::span<const float> values)>;

  /// Shows each layer's result to `visit`, in order, and gives the model's. Zero threads means one
  /// per processor.
  Tensors evaluate(const Tensors &inputs, int threads, const Visitor &visit,
                   const Progress &progress);

  /// Goes back over the last evaluation. Shows `visit` the gradient of the sum of `output *
  /// weights` with respect to each layer's result, last layer first.
  void propagateBack(const Tensors &weights, int threads, const Visitor &visit,
                     const Progress &progress) const;

private:
  struct Ir;
  std::unique_ptr<Ir> ir_;
  std::vector<Layer> layers_;
};

} // namespace npuvae::compiler
