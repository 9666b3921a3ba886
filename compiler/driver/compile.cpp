#include "compiler/driver/compile.h"

#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/nn/evaluate.h"
#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/video.h"
#include "compiler/driver/compile_device.h"
#include "compiler/driver/front_end.h"
#include "compiler/driver/interface.h"
#include "compiler/import/imported_model.h"
#include "compiler/support/diagnostics.h"
#include "ops/op_rules.h"
#include "support/error.h"

#include <fmt/ranges.h>
#include <mlir/IR/Verifier.h>

namespace npuvae::compiler {
namespace {

namespace fs = std::filesystem;

/// Constants with more elements than this are left out of dumped IR.
constexpr int64_t kMaxDumpedElements = 16;

enum class Verify : uint8_t { AfterEachPass, AtTheEnd };

/// Runs a pipeline and gives its errors, if it has any. IR is dumped into a folder named `stage`.
std::vector<Refusal> runPipeline(mlir::ModuleOp module,
                                 llvm::function_ref<void(mlir::OpPassManager &)> build,
                                 const CompileOptions &options, std::string_view stage,
                                 Verify verify = Verify::AfterEachPass) {
  mlir::PassManager passes(module.getContext());
  passes.enableVerifier(verify == Verify::AfterEachPass);
  build(passes);
  if (options.dumpIrFolder) {
    const fs::path folder = *options.dumpIrFolder / stage;
    if (std::error_code failure; !fs::create_directories(folder, failure) && failure)
      throw Error("cannot make the folder {}: {}", folder.string(), failure.message());
    auto beforeFirstPass = [isFirst = true](mlir::Pass *, mlir::Operation *) mutable {
      return std::exchange(isFirst, false);
    };
    passes.enableIRPrintingToFileTree(
        beforeFirstPass, [](mlir::Pass *, mlir::Operation *) { return true; },
        /*printModuleScope=*/false, /*printAfterOnlyOnChange=*/false,
        /*printAfterOnlyOnFailure=*/false, folder.string(),
        mlir::OpPrintingFlags()
            .elideLargeElementsAttrs(kMaxDumpedElements)
            .enableDebugInfo()
            .useLocalScope());
  }
  const ErrorCollector errors(module.getContext());
  if (llvm::succeeded(passes.run(module)) &&
      (verify == Verify::AfterEachPass || llvm::succeeded(mlir::verify(module))))
    return {};
  return errors.refusals().empty()
             ? std::vector<Refusal>{{.reason = "a pass failed and gave no reason"}}
             : errors.refusals();
}

void checkOptions(const CompileOptions &options) {
  if (options.shapes.pictureSize &&
      llvm::any_of(options.shapes.inputShapes,
                   [](const importer::InputShape &given) { return !given.name; }))
    throw Error("give either a picture size or an input shape, not both");
  if (const auto size = options.shapes.pictureSize; size && (size->width <= 0 || size->height <= 0))
    throw Error("the picture size must be positive, but is {}x{}", size->width, size->height);
}

std::vector<Refusal> lowerToArray(mlir::ModuleOp module, const CompileOptions &options) {
  const auto tiling = [&](mlir::OpPassManager &passes) {
    buildTilingPipeline(passes, options.fusion, options.tuning);
  };
  const auto lowering = [&](mlir::OpPassManager &passes) {
    buildLoweringPipeline(passes, options.limits);
  };
  const auto both = [&](mlir::OpPassManager &passes) {
    buildDevicePipeline(passes, options.fusion, options.tuning, options.limits);
  };
  if (options.dumpIrFolder)
    return runPipeline(module, both, options, "array");
  if (std::vector<Refusal> refusals = runPipeline(module, tiling, options, "array");
      !refusals.empty())
    return refusals;
  // The array's program is so large that verifying it after each pass is a tenth of a compile.
  return runPipeline(module, lowering, options, "array", Verify::AtTheEnd);
}

/// Consumes the module. What stops the array leaves the cpu back end a usable bundle.
void compileForArray(mlir::ModuleOp module, const CompileOptions &options,
                     CompiledModel &compiled) {
  std::vector<Refusal> refusals = lowerToArray(module, options);
  if (refusals.empty()) {
    const ErrorCollector errors(module.getContext());
    compiled.deviceProgram = emitDeviceProgram(module, options.limits);
    refusals = errors.refusals();
  }
  compiled.whyNoDeviceProgram = joinRefusals(refusals, "; ");
}

void checkInputShapes(const std::vector<meta::Port> &inputs,
                      const std::vector<importer::InputShape> &given) {
  for (const auto [index, entry] : llvm::enumerate(given)) {
    const auto port = entry.name ? std::ranges::find(inputs, *entry.name, &meta::Port::name)
                                 : inputs.begin() + std::min(index, inputs.size());
    if (port == inputs.end())
      throw Error("the model has no input '{}'", entry.name.value_or(std::to_string(index)));
    if (port->shape != entry.shape)
      throw Error("--input-shape is {}, but the op list is fixed at {}; leave the option out, or "
                  "compile the ONNX model or the checkpoint",
                  fmt::join(entry.shape, "x"), fmt::join(port->shape, "x"));
  }
}

void checkPictureSize(const meta::ModelInterface &interface, PictureSize size) {
  // An encoder's picture is its input.
  std::vector<meta::Port> candidates = interface.outputs;
  candidates.push_back(interface.inputs.front());
  const meta::Port &port = *std::ranges::max_element(
      candidates, {}, [](const meta::Port &each) { return ops::rowCount(each.storedShape); });
  const bool isImage = port.showsStoredImage();
  if (!isImage && port.shape.size() != nn::kVideoRank)
    throw Error("'{}' is no plain image, so a picture size cannot describe it; give --input-shape",
                port.name);
  if (const int64_t *sides = isImage ? &port.storedShape[1] : &port.shape[nn::kTimeAxis + 1];
      sides[1] != size.width || sides[0] != size.height)
    throw Error("the model's shapes are fixed for a {}x{} picture, not {}x{}; leave --size out, or "
                "compile a checkpoint or an export with dynamic axes",
                sides[1], sides[0], size.width, size.height);
}

void checkShapes(const meta::ModelInterface &interface, const importer::ShapeRequest &shapes) {
  checkInputShapes(interface.inputs, shapes.inputShapes);
  if (shapes.pictureSize)
    checkPictureSize(interface, *shapes.pictureSize);
}

/// Everything below the op list. `module` is the same list in the dd dialect.
CompiledModel finish(ops::OpList list, meta::ModelInterface interface, mlir::ModuleOp module,
                     const CompileOptions &options) {
  CompiledModel compiled{.opList = std::move(list), .interface = std::move(interface)};
  if (options.isCpuOnly)
    compiled.whyNoDeviceProgram = "it was compiled with --cpu-only";
  else
    compileForArray(module, options, compiled);
  return compiled;
}

} // namespace

CompiledModel compile(const importer::ModelSource &source, const CompileOptions &options) {
  checkOptions(options);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const auto model = importer::ImportedModel::from(source, options.shapes, context);
  const auto refusals = runPipeline(
      *model.module, [&](mlir::OpPassManager &passes) { buildFrontEndPipeline(passes, options); },
      options, "front-end");
  if (!refusals.empty())
    model.refuse("cannot compile " + source.name(), refusals);
  meta::ModelInterface interface = interfaceOf(model.function());
  for (const std::string &name : model.state)
    interface.addState(name, name);
  if (!model.hasRequestedShapes)
    checkShapes(interface, options.shapes);
  ops::OpList list = dd::exportOpList(*model.module);
  ops::validate(list);
  CompiledModel compiled = finish(std::move(list), std::move(interface), *model.module, options);
  compiled.notes = model.notes;
  return compiled;
}

CompiledModel compileOpList(ops::OpList list, const CompileOptions &options,
                            std::optional<meta::ModelInterface> interface) {
  checkOptions(options);
  ops::validate(list);
  if (!interface)
    interface = meta::ModelInterface::of(list, meta::Layout::ChannelsLast);
  checkShapes(*interface, options.shapes);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const mlir::OwningOpRef<mlir::ModuleOp> module = dd::importOpList(list, context);
  return finish(std::move(list), std::move(*interface), *module, options);
}

std::vector<FloatArray> evaluate(const importer::ModelSource &source,
                                 const std::vector<FloatArray> &inputs, int threads,
                                 const Progress &progress) {
  std::vector<Shape> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &FloatArray::shape);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const auto model =
      importer::ImportedModel::from(source, importer::ShapeRequest::of(shapes), context);
  if (const ErrorCollector errors(&context); llvm::failed(nn::reportUnsupported(*model.module)))
    model.refuse("cannot evaluate " + source.name(), errors.refusals());

  std::vector<Floats> values;
  for (const FloatArray &input : inputs) {
    if (std::ssize(input.values) != elementCount(input.shape))
      throw Error("an input of shape {} cannot hold {} values", input.shape, input.values.size());
    values.emplace_back(input.shape, input.values);
  }
  ThreadPool pool(threads);
  std::vector<FloatArray> outputs;
  for (const Floats &output : nn::evaluate(model.function(), values, pool, progress))
    outputs.push_back({output.shape(), output.toVector()});
  return outputs;
}

} // namespace npuvae::compiler
