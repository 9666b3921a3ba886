#include "compiler/dialect/array/layer_map_builder.h"

#include "compiler/support/diagnostics.h"

#include <fmt/format.h>

namespace npuvae::array {

std::string LayerMapBuilder::uniqueName(const std::string &wanted) {
  std::string name = wanted;
  while (!timesUsed_.try_emplace(name, 1).second)
    name = fmt::format("{} ({})", wanted, ++timesUsed_[wanted]);
  return name;
}

int64_t LayerMapBuilder::tensorOf(mlir::Value buffer, const std::string &name) {
  const auto [entry, isNew] = tensors_.try_emplace(buffer, std::ssize(map_.tensors));
  if (isNew) {
    auto op = buffer.getDefiningOp<BufferOp>();
    const std::string argument = stringifyArgument(op.getArgument()).str();
    const bool isHosts =
        op.getArgument() == Argument::Input || op.getArgument() == Argument::Output;
    map_.tensors.push_back(
        {isHosts ? argument : name, op.getShape().value_or(llvm::ArrayRef<int64_t>()),
         op.getFormat().value_or("").str(), argument, op.getOffsetAttr().getInt(),
         static_cast<int64_t>(op.getBytes()),
         device::Placement::of(op.getPlacement().value_or(llvm::ArrayRef<int64_t>()))});
  }
  return entry->second;
}

void LayerMapBuilder::add(JobOp job, int64_t run, int64_t firstByte) {
  device::Layer layer{.type = job.getKind().str(),
                      .tactic = job.getTactic().str(),
                      .nodes = compiler::nodeNames(job.getLoc()),
                      .macs = static_cast<int64_t>(job.getMacs()),
                      .run = run,
                      .firstByte = firstByte};
  layer.name = uniqueName(layer.nodes.empty() ? layer.type : layer.nodes.front());
  for (const mlir::Value buffer : job.getReads())
    layer.inputs.push_back(tensorOf(buffer, layer.name + ":constant"));
  for (const auto [index, buffer] : llvm::enumerate(job.getWrites()))
    layer.outputs.push_back(tensorOf(buffer, fmt::format("{}:{}", layer.name, index)));
  map_.layers.push_back(std::move(layer));
}

} // namespace npuvae::array
