#include "compiler/import/onnx/node_order.h"

#include <set>

namespace npuvae::importer {

std::vector<OnnxNode> inRunOrder(std::vector<OnnxNode> nodes) {
  std::map<std::string, size_t> producers;
  for (const auto [index, node] : llvm::enumerate(nodes))
    for (const std::string &output : node.outputs)
      producers[output] = index;
  producers.erase("");

  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<int64_t> awaited(nodes.size());
  std::set<size_t> ready;
  for (const auto [index, node] : llvm::enumerate(nodes)) {
    for (const std::string &input : node.inputs) {
      if (const auto producer = producers.find(input); producer != producers.end()) {
        readers[producer->second].push_back(index);
        ++awaited[index];
      }
    }
    if (awaited[index] == 0)
      ready.insert(index);
  }

  std::vector<OnnxNode> ordered;
  while (!ready.empty()) {
    const size_t index = ready.extract(ready.begin()).value();
    ordered.push_back(std::move(nodes[index]));
    for (const size_t reader : readers[index])
      if (--awaited[reader] == 0)
        ready.insert(reader);
  }
  for (size_t index = 0; index < nodes.size(); ++index)
    if (awaited[index] > 0)
      ordered.push_back(std::move(nodes[index]));
  return ordered;
}

} // namespace npuvae::importer
