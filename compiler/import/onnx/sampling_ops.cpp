// How an encoder's result becomes a latent: by drawing noise, or by finding the nearest code.
#include "compiler/import/onnx/node.h"

#include <cmath>

namespace npuvae::importer {
namespace {

template <bool IsLike>
void importRandomNormal(Node &node) {
  const float mean = node.real("mean", 0), scale = node.real("scale", 1);
  if (const auto type = node.findAttribute<int64_t>("dtype");
      type && elementKind(*type) != ElementKind::Float)
    throw Error("dtype must be a floating-point type");
  std::optional<uint32_t> seed;
  if (const std::optional<float> given = node.findAttribute<float>("seed")) {
    if (!(std::abs(*given) < 0x1p63F))
      throw Error("the seed {} has no integer value", *given);
    seed = static_cast<uint32_t>(static_cast<int64_t>(*given));
  }
  const Shape shape = IsLike ? shapeOf(node.input(0)) : node.attribute<Shape>("shape");
  const Tensor noise = node.scale(node.noise(node.outputName(), shape, seed), scale);
  node.setOutput(mean == 0 ? noise : node.add(noise, Floats::filled({}, mean)));
}

/// The indices are an activation like any other, and so are held as floats.
template <bool IsMax>
void importArgExtremum(Node &node) {
  const int64_t givenAxis = node.integer("axis", 0);
  const bool keepsAxis = node.integer("keepdims", 1) != 0;
  node.requireInteger("select_last_index", 0);
  const Tensor input = node.input(0);
  const int64_t rank = rankOf(input), axis = resolveAxis(givenAxis, rank);
  Shape order = compiler::allAxes(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const Tensor rows =
      node.scale(axis == rank - 1 ? input : node.transpose(input, order), IsMax ? -1 : 1);
  Shape shape = shapeOf(rows);
  shape.pop_back();
  const Tensor indices = node.create<nn::ArgMinOp>(shape, node.value(rows));
  if (keepsAxis)
    shape.insert(shape.begin() + axis, 1);
  node.setOutput(node.reshape(indices, shape));
}

} // namespace

void addSamplingImporters(NodeImporters &importers) {
  importers["ArgMax"] = importArgExtremum<true>;
  importers["ArgMin"] = importArgExtremum<false>;
  importers["RandomNormal"] = importRandomNormal<false>;
  importers["RandomNormalLike"] = importRandomNormal<true>;
}

} // namespace npuvae::importer
