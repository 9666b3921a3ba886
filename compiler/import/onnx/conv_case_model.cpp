#include "compiler/import/onnx/conv_case_model.h"

namespace npuvae::importer {

OnnxModel modelOf(const meta::ConvCase &conv) {
  constexpr int64_t kOpset = 17;
  OnnxModel model{.opset = kOpset, .inputs = {{"x", conv.input.shape}}, .outputs = {"y"}};
  OnnxNode &node =
      model.nodes.emplace_back(OnnxNode{"conv", "com.microsoft.FusedConv", {"x"}, {"y"}});
  const auto addConstant = [&](const std::string &name, const meta::RandomTensor &tensor) {
    node.inputs.push_back(name);
    model.initializers[name] = Floats(tensor.shape, tensor.values());
  };
  addConstant("w", conv.weights);
  if (conv.bias)
    addConstant("bias", *conv.bias);
  for (const auto &[name, attribute] : conv.attributes)
    node.attributes[name] =
        std::visit([](const auto &value) { return OnnxAttribute(value); }, attribute);
  return model;
}

} // namespace npuvae::importer
