// A few ops of an op list, run on their own.
#pragma once

#include "ops/op_list.h"

#include <functional>
#include <map>

namespace npuvae::tool {

/// Where an op list is cut: these tensors, each with its number of channels before any padding.
using Cuts = std::map<ops::TensorId, int64_t>;

/// The ops that compute one cut tensor from the nearest others. A BFP16 tensor is encoded from BF16
/// values, so the excerpt that writes it stops at those, and the one that reads it rounds and
/// encodes.
class Excerpt {
public:
  using Values = std::vector<float>;
  using Runner = std::function<Values(const std::vector<const Values *> &inputs)>;

  /// `list` must outlive the excerpt, and its inputs must be among the cuts.
  Excerpt(const ops::OpList &list, const Cuts &cuts, ops::TensorId result);

  /// The list's cut tensors that it reads.
  const std::vector<ops::TensorId> &inputs() const { return inputs_; }

  /// An excerpt with one input runs on the cpu back end. A sum or a product of two activations runs
  /// on the interpreter, and so does a product with a split result.
  Runner load(int threads) const;

private:
  ops::TensorType typeAtCut(ops::TensorId tensor) const;
  Runner loadOnCpu(int threads) const;
  Runner loadOnInterpreter(int threads) const;

  const ops::OpList *list_;
  Cuts cuts_;
  ops::TensorId result_;
  std::vector<ops::TensorId> inputs_;
  /// In run order.
  std::vector<const ops::Op *> ops_;
};

} // namespace npuvae::tool
