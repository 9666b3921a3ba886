#pragma once

#include "compiler/dialect/array/array.h"
#include "device/layer_map.h"

#include <llvm/ADT/StringMap.h>

namespace npuvae::array {

/// Collects what the jobs say about themselves, as the emitter meets them.
class LayerMapBuilder {
public:
  void add(JobOp job, int64_t run, int64_t firstByte);
  device::LayerMap take() { return std::move(map_); }

private:
  std::string uniqueName(const std::string &wanted);
  /// `name` is for a buffer that has none yet.
  int64_t tensorOf(mlir::Value buffer, const std::string &name);

  device::LayerMap map_;
  llvm::DenseMap<mlir::Value, int64_t> tensors_;
  llvm::StringMap<int> timesUsed_;
};

} // namespace npuvae::array
