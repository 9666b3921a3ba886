// Einsum, as transposes and one matrix product.
#include "compiler/import/onnx/node.h"

#include <llvm/ADT/StringExtras.h>

namespace npuvae::importer {
namespace {

/// A tensor with a letter for each axis. The axes behind an ellipsis have digits, the last one '0'.
struct Labelled {
  Tensor tensor;
  std::string labels;

  bool has(char label) const { return llvm::is_contained(labels, label); }

  Shape extentsOf(const std::string &wanted) const {
    const Shape shape = shapeOf(tensor);
    Shape extents;
    for (const char label : wanted)
      extents.push_back(shape[labels.find(label)]);
    return extents;
  }

  Tensor inOrder(Node &node, const std::string &wanted) const {
    if (!std::ranges::is_permutation(wanted, labels))
      throw Error("it must not sum an axis that only one input has, nor repeat or invent one");
    Shape permutation;
    for (const char label : wanted)
      permutation.push_back(labels.find(label));
    return wanted == labels ? tensor : node.transpose(tensor, permutation);
  }
};

std::string ellipsisLabels(int64_t count) {
  std::string labels;
  while (count-- > 0)
    labels += static_cast<char>('0' + count);
  return labels;
}

std::string labelsOf(llvm::StringRef term, int64_t ellipsisAxes) {
  const auto [front, back] = term.split("...");
  if (!llvm::all_of(front, llvm::isAlpha) || !llvm::all_of(back, llvm::isAlpha))
    throw Error("'{}' is no list of axes", term.str());
  return front.str() + ellipsisLabels(term.contains("...") ? ellipsisAxes : 0) + back.str();
}

template <typename Predicate>
std::string labelsWhere(const std::string &labels, Predicate holds) {
  std::string kept;
  llvm::copy_if(labels, std::back_inserter(kept), holds);
  return kept;
}

Labelled multiply(Node &node, const Labelled &left, const Labelled &right,
                  const std::string &result) {
  const auto isKept = [&](char label) { return llvm::is_contained(result, label); };
  const std::string batch =
      labelsWhere(left.labels, [&](char c) { return right.has(c) && isKept(c); });
  const std::string summed =
      labelsWhere(left.labels, [&](char c) { return right.has(c) && !isKept(c); });
  const std::string rows = labelsWhere(left.labels, [&](char c) { return !right.has(c); });
  const std::string columns = labelsWhere(right.labels, [&](char c) { return !left.has(c); });
  const auto asMatrices = [&](const Labelled &operand, const std::string &down,
                              const std::string &across) {
    Shape shape = operand.extentsOf(batch);
    shape.push_back(elementCount(operand.extentsOf(down)));
    shape.push_back(elementCount(operand.extentsOf(across)));
    return node.reshape(operand.inOrder(node, batch + down + across), shape);
  };
  if (left.extentsOf(summed) != right.extentsOf(summed))
    throw Error("the axes '{}' have other extents in one input than in the other", summed);
  const Tensor first = asMatrices(left, rows, summed);
  const Tensor product = node.matMul(first, asMatrices(right, summed, columns));
  Shape shape = shapeOf(product);
  shape.resize(batch.size());
  llvm::append_range(shape, left.extentsOf(rows));
  llvm::append_range(shape, right.extentsOf(columns));
  return {node.reshape(product, shape), batch + rows + columns};
}

void importEinsum(Node &node) {
  auto equation = node.attribute<std::string>("equation");
  std::erase(equation, ' ');
  const auto [terms, resultTerm] = llvm::StringRef(equation).split("->");
  std::vector<Labelled> operands;
  int64_t ellipsisAxes = 0;
  for (const llvm::StringRef term : llvm::split(terms, ',')) {
    const Tensor tensor = node.input(operands.size());
    const int64_t unnamed = rankOf(tensor) - std::ssize(labelsOf(term, 0));
    const std::string labels = labelsOf(term, unnamed);
    if (std::ssize(labels) != rankOf(tensor) ||
        std::set(labels.begin(), labels.end()).size() != labels.size())
      throw Error("'{}' must name each of {} axes once", term.str(), rankOf(tensor));
    ellipsisAxes = std::max(ellipsisAxes, unnamed);
    operands.push_back({tensor, labels});
  }
  if (operands.empty() || operands.size() > 2)
    throw Error("it must have one or two inputs, but has {}", operands.size());

  // With no arrow, the result has the letters that occur once, in their own order.
  std::string once = labelsWhere(
      terms.str(), [&](char c) { return llvm::isAlpha(c) && llvm::count(equation, c) == 1; });
  std::ranges::sort(once);
  const bool hasArrow = terms.size() != equation.size();
  const std::string result = labelsOf(hasArrow ? resultTerm.str() : "..." + once, ellipsisAxes);

  // Weights are the right operand of a product.
  if (!isActivation(operands.front().tensor))
    std::ranges::reverse(operands);
  const Labelled whole =
      operands.size() == 1 ? operands[0] : multiply(node, operands[0], operands[1], result);
  node.setOutput(whole.inOrder(node, result));
}

} // namespace

void addEinsumImporters(NodeImporters &importers) {
  importers["Einsum"] = importEinsum;
}

} // namespace npuvae::importer
