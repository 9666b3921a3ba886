// Matrix products, softmax, and the ops that stand for a whole attention.
#include "compiler/import/onnx/node.h"

#include <fmt/ranges.h>

#include <cmath>

namespace npuvae::importer {
namespace {

/// alpha * A * B, with either operand transposed first: the core of Gemm and FusedMatMul.
Tensor scaledProduct(Node &node) {
  const float alpha = node.real("alpha", 1);
  const std::array<int64_t, 2> transposed = {node.integer("transA", 0), node.integer("transB", 0)};
  const auto operand = [&](size_t index) {
    return transposed[index] != 0 ? node.swapAxes(node.input(index), -2, -1) : node.input(index);
  };
  const Tensor left = operand(0);
  return node.scale(node.matMul(left, operand(1)), alpha);
}

void importGemm(Node &node) {
  const float beta = node.real("beta", 1);
  const Tensor product = scaledProduct(node);
  node.setOutput(node.hasInput(2) ? node.add(product, node.scale(node.input(2), beta)) : product);
}

void importFusedMatMul(Node &node) {
  node.requireInteger("transBatchA", 0);
  node.requireInteger("transBatchB", 0);
  node.setOutput(scaledProduct(node));
}

void importSoftmax(Node &node) {
  constexpr int64_t kFirstOpsetWithOneAxis = 13;
  const bool flattens = node.opset() < kFirstOpsetWithOneAxis;
  const int64_t axis = node.integer("axis", flattens ? 1 : -1);
  const Tensor input = node.input(0);
  if (const Shape shape = shapeOf(input); flattens) {
    Shape rows(shape.begin(), shape.begin() + resolveAxis(axis, rankOf(input)));
    rows.push_back(elementCount(llvm::ArrayRef(shape).drop_front(rows.size())));
    return node.setOutput(
        node.reshape(node.unary<nn::SoftmaxOp>(node.reshape(input, rows)), shape));
  }
  const Tensor result = node.unary<nn::SoftmaxOp>(node.swapAxes(input, axis, -1));
  node.setOutput(node.swapAxes(result, axis, -1));
}

/// From [batch, tokens, heads * depth] to [batch, heads, tokens, depth].
Tensor splitHeads(Node &node, const Tensor &tokens, int64_t heads) {
  const Shape shape = shapeOf(tokens);
  if (shape.size() != 3 || heads <= 0 || shape[2] % heads != 0)
    throw Error("shape {} does not hold tokens for {} heads", shape, heads);
  return node.swapAxes(node.reshape(tokens, {shape[0], shape[1], heads, shape[2] / heads}), 1, 2);
}

Tensor joinHeads(Node &node, const Tensor &heads) {
  const Shape shape = shapeOf(heads);
  return node.reshape(node.swapAxes(heads, 1, 2), {shape[0], shape[2], shape[1] * shape[3]});
}

/// Queries, keys and values, each [batch, heads, tokens, depth].
using Heads = llvm::SmallVector<Tensor, 3>;

Tensor attend(Node &node, const Heads &heads, std::optional<float> scale) {
  const Tensor scores = node.matMul(heads[0], node.swapAxes(heads[1], -2, -1));
  const float depth = static_cast<float>(shapeOf(heads[0]).back());
  const Tensor scaled = node.scale(scores, scale.value_or(1 / std::sqrt(depth)));
  return node.matMul(node.unary<nn::SoftmaxOp>(scaled), heads[2]);
}

void importAttention(Node &node) {
  node.requireInteger("is_causal", 0);
  if (const float softcap = node.real("softcap", 0); softcap != 0)
    throw Error("softcap must be 0, but is {}", softcap);
  // The first concerns an output that is refused, and softmax is always computed in fp32.
  node.dismissAttributes({"qk_matmul_output_mode", "softmax_precision"});
  const std::optional<float> scale = node.findAttribute<float>("scale");
  const int64_t queryHeads = node.integer("q_num_heads", 0);
  const int64_t keyHeads = node.integer("kv_num_heads", 0);

  const bool isSplit = rankOf(node.input(0)) == 4;
  Heads heads;
  for (const size_t index : {0, 1, 2})
    heads.push_back(isSplit ? node.input(index)
                            : splitHeads(node, node.input(index), index ? keyHeads : queryHeads));
  const Tensor result = attend(node, heads, scale);
  node.setOutput(isSplit ? result : joinHeads(node, result));
}

/// The attributes that ONNX Runtime's Attention and MultiHeadAttention share.
struct FusedAttention {
  explicit FusedAttention(Node &node) : headCount(node.attribute<int64_t>("num_heads")) {
    node.requireInteger("unidirectional", 0);
    node.dismissAttributes({"mask_filter_value"}); // A mask is refused.
    if (const float given = node.real("scale", 0); given != 0)
      scale = given;
  }

  int64_t headCount;
  std::optional<float> scale;
};

/// Projects its input itself, with the three weight matrices side by side.
void importProjectingAttention(Node &node) {
  const FusedAttention attention(node);
  node.requireInteger("do_rotary", 0);
  const std::optional<Shape> givenWidths = node.findAttribute<Shape>("qkv_hidden_sizes");

  Tensor packed = node.matMul(node.input(0), node.input(1));
  if (node.hasInput(2))
    packed = node.add(packed, node.input(2));
  const Shape widths = givenWidths.value_or(Shape(3, shapeOf(packed).back() / 3));
  if (widths.size() != 3)
    throw Error("qkv_hidden_sizes must list three sizes, but is {}", widths);
  Heads heads;
  int64_t start = 0;
  for (const int64_t width : widths) {
    heads.push_back(splitHeads(node, node.slice(packed, -1, start, width), attention.headCount));
    start += width;
  }
  node.setOutput(joinHeads(node, attend(node, heads, attention.scale)));
}

void importMultiHeadAttention(Node &node) {
  const FusedAttention attention(node);
  llvm::SmallVector<Tensor, 3> parts;
  for (size_t index = 0; index < 3 && parts.size() < 3; ++index) {
    const Tensor input = node.input(index);
    const Shape shape = shapeOf(input);
    if (shape.size() != 5)
      parts.push_back(input);
    else // Several of the three, packed as [batch, tokens, heads, part, depth].
      for (int64_t part = 0; part < shape[3]; ++part)
        parts.push_back(
            node.reshape(node.slice(input, 3, part, 1), {shape[0], shape[1], shape[2] * shape[4]}));
  }
  if (parts.size() != 3)
    throw Error("its inputs hold {} tensors, not queries, keys and values", parts.size());

  Heads heads;
  int64_t start = 0;
  for (Tensor part : parts) {
    if (node.hasInput(3) && rankOf(part) == 3) {
      const int64_t width = shapeOf(part).back();
      part = node.add(part, node.slice(node.input(3), 0, start, width));
      start += width;
    }
    heads.push_back(splitHeads(node, part, attention.headCount));
  }
  node.setOutput(joinHeads(node, attend(node, heads, attention.scale)));
}

} // namespace

void addAttentionImporters(NodeImporters &importers) {
  importers["Attention"] = importAttention;
  importers["Gemm"] = importGemm;
  importers["MatMul"] = [](Node &node) {
    node.setOutput(node.matMul(node.input(0), node.input(1)));
  };
  importers["Softmax"] = importSoftmax;
  importers["com.microsoft.Attention"] = importProjectingAttention;
  importers["com.microsoft.FusedMatMul"] = importFusedMatMul;
  importers["com.microsoft.MultiHeadAttention"] = importMultiHeadAttention;
}

} // namespace npuvae::importer
