// The compiler as its users see it, with no MLIR in sight. Link npuvae_compiler.
// A failure is one npuvae::Error. Where nodes are at fault it is a RefusedModel, which lists them.
#pragma once

#include "compiler/import/model_source.h"
#include "compiler/support/array_limits.h"
#include "compiler/support/precision.h"
#include "compiler/support/refusal.h"
#include "device/device_program.h"
#include "meta/bundle/model_interface.h"
#include "meta/tuning/tuning_db.h"
#include "ops/op_list.h"
#include "support/float_array.h"
#include "support/progress.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace npuvae::compiler {

/// With None, every op of the list is a trip through DRAM. The op list is the same either way.
enum class Fusion : uint8_t { Full, None };

struct CompileOptions {
  /// A model with dynamic axes needs these, and any other must agree with them.
  importer::ShapeRequest shapes;
  /// A folder, made if need be, that receives the IR after each pass, with constants left out.
  std::optional<std::filesystem::path> dumpIrFolder;
  Fusion fusion = Fusion::Full;
  /// These two are for a model. An op list has its formats already.
  Precision precision = Precision::Standard;
  /// ONNX nodes whose layers get split operands, whatever the precision.
  std::vector<std::string> preciseNodes;
  /// Tilings on record take the place of the cost model's.
  const meta::TuningDb *tuning = nullptr;
  ArrayLimits limits;
  /// Stops at the op list.
  bool isCpuOnly = false;
};

struct CompiledModel {
  ops::OpList opList;
  /// Empty where the array cannot take the model; `whyNoDeviceProgram` then says why.
  std::optional<device::DeviceProgram> deviceProgram;
  std::string whyNoDeviceProgram;
  /// It has the state that the model declares. The caller may pair more ports.
  meta::ModelInterface interface;
  /// What the user should know of how the model was read.
  std::vector<std::string> notes;
};

CompiledModel compile(const importer::ModelSource &source, const CompileOptions &options = {});

/// Keeps the list as it is, and without an interface shows its tensors as they are. The shape
/// options, if given, must agree with it.
CompiledModel compileOpList(ops::OpList list, const CompileOptions &options = {},
                            std::optional<meta::ModelInterface> interface = {});

/// Runs the model as written, in fp32 on the CPU. It takes all the inputs, whose shapes fix the
/// dynamic axes, and gives all the outputs, each in the model's own shape and layout. Zero threads
/// means one per processor.
std::vector<FloatArray> evaluate(const importer::ModelSource &source,
                                 const std::vector<FloatArray> &inputs, int threads,
                                 const Progress &progress = {});

} // namespace npuvae::compiler
