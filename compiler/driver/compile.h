// The compiler as its users see it, with no MLIR in sight. Link npuvae_compiler.
// A failure is one npuvae::Error, whose text names every ONNX node at fault.
#pragma once

#include "compiler/support/picture_size.h"
#include "compiler/support/precision.h"
#include "device/device_program.h"
#include "meta/bundle/model_interface.h"
#include "meta/tuning/conv_cases.h"
#include "meta/tuning/tuning_db.h"
#include "ops/op_list.h"
#include "support/progress.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace npuvae::compiler {

/// With None, every op of the list is a trip through DRAM. The op list is the same either way.
enum class Fusion : uint8_t { Full, None };

struct CompileOptions {
  /// At most one of these two fixes the model's dynamic axes. With `pictureSize`, a dynamic batch
  /// is 1. A model with dynamic height or width needs one; any other must agree with it.
  std::optional<PictureSize> pictureSize;
  std::optional<Shape> inputShape;
  /// A folder, made if need be, that receives the IR after each pass, with constants left out.
  std::optional<std::filesystem::path> dumpIrFolder;
  Fusion fusion = Fusion::Full;
  /// These two are for a model. An op list has its formats already.
  Precision precision = Precision::Standard;
  /// ONNX nodes whose layers get split operands, whatever the precision.
  std::vector<std::string> preciseNodes;
  /// Tilings on record take the place of the cost model's.
  const meta::TuningDb *tuning = nullptr;
};

struct CompiledModel {
  ops::OpList opList;
  /// Empty where the array cannot take the model; `whyNoDeviceProgram` then says why.
  std::optional<device::DeviceProgram> deviceProgram;
  std::string whyNoDeviceProgram;
  /// As the model itself has them. The op list's are always channels last.
  meta::Port input;
  meta::Port output;
};

CompiledModel compileOnnx(const std::filesystem::path &model, const CompileOptions &options = {});

/// Keeps the list as it is. The shape options, if given, must agree with it.
CompiledModel compileOpList(ops::OpList list, const CompileOptions &options = {});

/// Values in row-major order, in the model's own shape and layout.
struct FloatTensor {
  Shape shape;
  std::vector<float> values;
};

/// Runs the model as written, in fp32 on the CPU. The input's shape fixes the dynamic axes.
/// Zero threads means one per processor.
FloatTensor evaluateOnnx(const std::filesystem::path &model, const FloatTensor &input, int threads,
                         const Progress &progress = {});

/// These two treat the case as an ONNX model of one FusedConv node.
CompiledModel compileConvCase(const meta::ConvCase &conv, const CompileOptions &options = {});
FloatTensor evaluateConvCase(const meta::ConvCase &conv, const FloatTensor &input, int threads);

} // namespace npuvae::compiler
