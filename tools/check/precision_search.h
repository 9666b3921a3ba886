// Finds the layers to raise for a picture to reach a PSNR in the least modelled time.
#pragma once

#include "compiler/driver/compile.h"
#include "tools/check/layer_errors.h"

namespace npuvae::tool {

struct PrecisionTarget {
  double psnrDb;
  /// Each input, state included, as the model has it.
  std::vector<FloatArray> inputs;
  PixelRange range;
  int threads = 0;
};

struct RaisedModel {
  compiler::CompiledModel compiled;
  /// What the search has added to the options' precise nodes.
  std::vector<std::string> nodes;
  /// Both are the lowest among the outputs that are not state.
  double cpuDb;
  /// Absent if the array cannot take the model.
  std::optional<double> simDb;

  double psnrDb() const { return std::min(cpuDb, simDb.value_or(cpuDb)); }
};

/// `start` is the model as the options compile it, and their precision is not plain. Raises layers
/// until the target holds on both cpu and sim. If it never does, gives the model with all raised.
RaisedModel raiseToTarget(const importer::ModelSource &source,
                          const compiler::CompileOptions &options,
                          const compiler::CompiledModel &start, const PrecisionTarget &target);

} // namespace npuvae::tool
