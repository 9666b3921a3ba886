#include "compiler/driver/compile.h"

#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/nn/evaluate.h"
#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/driver/compile_device.h"
#include "compiler/driver/front_end.h"
#include "compiler/import/onnx/conv_case_model.h"
#include "compiler/import/onnx/picture_size.h"
#include "compiler/support/diagnostics.h"
#include "ops/op_rules.h"
#include "support/error.h"

#include <fmt/ranges.h>

namespace npuvae::compiler {
namespace {

namespace fs = std::filesystem;

/// Constants with more elements than this are left out of dumped IR.
constexpr int64_t kMaxDumpedElements = 16;

/// Runs a pipeline and gives its errors, if it has any. IR is dumped into a folder named `stage`.
std::vector<std::string> runPipeline(mlir::ModuleOp module,
                                     llvm::function_ref<void(mlir::OpPassManager &)> build,
                                     const CompileOptions &options, std::string_view stage) {
  mlir::PassManager passes(module.getContext());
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
  if (llvm::succeeded(passes.run(module)))
    return {};
  std::vector<std::string> lines = errors.withNodeNames();
  if (lines.empty())
    lines.emplace_back("a pass failed and gave no reason");
  return lines;
}

[[noreturn]] void throwRefusals(std::string_view verb, const fs::path &model,
                                const std::vector<std::string> &refusals) {
  throw Error("cannot {} {}:\n  {}", verb, model.string(), fmt::join(refusals, "\n  "));
}

mlir::func::FuncOp decoderOf(mlir::ModuleOp module) {
  return *module.getOps<mlir::func::FuncOp>().begin();
}

void checkOptions(const CompileOptions &options) {
  if (options.pictureSize && options.inputShape)
    throw Error("give either a picture size or an input shape, not both");
  if (const auto size = options.pictureSize; size && (size->width <= 0 || size->height <= 0))
    throw Error("the picture size must be positive, but is {}x{}", size->width, size->height);
}

/// Consumes the module. What stops the array leaves the cpu back end a usable bundle.
void compileForArray(mlir::ModuleOp module, const CompileOptions &options,
                     CompiledModel &compiled) {
  std::vector<std::string> refusals = runPipeline(
      module,
      [&](mlir::OpPassManager &passes) {
        buildDevicePipeline(passes, options.fusion, options.tuning);
      },
      options, "array");
  if (refusals.empty()) {
    const ErrorCollector errors(module.getContext());
    compiled.deviceProgram = emitDeviceProgram(module);
    refusals = errors.withNodeNames();
  }
  compiled.whyNoDeviceProgram = fmt::format("{}", fmt::join(refusals, "; "));
}

/// Everything below the op list. `module` is the same list in the dd dialect.
CompiledModel finish(ops::OpList list, mlir::ModuleOp module, const CompileOptions &options) {
  const mlir::func::FuncOp decoder = decoderOf(module);
  CompiledModel compiled;
  compiled.input = meta::Port::of(list.tensors[list.input].type.shape,
                                  !decoder->hasAttr(nn::kChannelsFirstInput));
  compiled.output = meta::Port::of(list.tensors[list.output].type.shape,
                                   !decoder->hasAttr(nn::kChannelsFirstOutput));

  if (options.inputShape && options.inputShape != compiled.input.shape)
    throw Error("the model's input has shape {}, not {}",
                importer::describeShape(compiled.input.shape),
                importer::describeShape(*options.inputShape));
  // An encoder's picture is its input.
  const Shape &in = list.tensors[list.input].type.shape,
              &out = list.tensors[list.output].type.shape;
  const Shape &picture = ops::rowCount(in) > ops::rowCount(out) ? in : out;
  if (const auto size = options.pictureSize;
      size && (picture[2] != size->width || picture[1] != size->height))
    throw Error("the model's shapes are fixed for a {}x{} picture, not {}x{}", picture[2],
                picture[1], size->width, size->height);

  compiled.opList = std::move(list);
  compileForArray(module, options, compiled);
  return compiled;
}

mlir::OwningOpRef<mlir::ModuleOp> importOnnx(const importer::OnnxModel &model,
                                             const CompileOptions &options,
                                             mlir::MLIRContext &context) {
  return options.inputShape ? importer::importModel(model, *options.inputShape, context)
                            : importer::importForPicture(model, options.pictureSize, context);
}

/// A model is read only for as long as it is imported, since its weights are large.
using ReadModel = llvm::function_ref<importer::OnnxModel()>;

CompiledModel compileModel(const fs::path &model, ReadModel read, const CompileOptions &options) {
  checkOptions(options);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const mlir::OwningOpRef<mlir::ModuleOp> module = importOnnx(read(), options, context);
  const auto refusals = runPipeline(
      *module, [&](mlir::OpPassManager &passes) { buildFrontEndPipeline(passes, options); },
      options, "front-end");
  if (!refusals.empty())
    throwRefusals("compile", model, refusals);
  ops::OpList list = dd::exportOpList(*module);
  ops::validate(list);
  return finish(std::move(list), *module, options);
}

FloatTensor evaluateModel(const fs::path &model, ReadModel read, const FloatTensor &input,
                          int threads, const Progress &progress) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const mlir::OwningOpRef<mlir::ModuleOp> module =
      importOnnx(read(), {.inputShape = input.shape}, context);
  if (const ErrorCollector errors(&context); llvm::failed(nn::reportUnsupported(*module)))
    throwRefusals("evaluate", model, errors.withNodeNames());
  if (std::ssize(input.values) != elementCount(input.shape))
    throw Error("an input of shape {} cannot hold {} values", input.shape, input.values.size());
  ThreadPool pool(threads);
  const Floats output =
      nn::evaluate(decoderOf(*module), {input.shape, input.values}, pool, progress);
  return {output.shape(), output.toVector()};
}

} // namespace

CompiledModel compileOnnx(const fs::path &model, const CompileOptions &options) {
  return compileModel(model, [&] { return importer::readOnnxModel(model); }, options);
}

CompiledModel compileConvCase(const meta::ConvCase &conv, const CompileOptions &options) {
  return compileModel(conv.name, [&] { return importer::modelOf(conv); }, options);
}

CompiledModel compileOpList(ops::OpList list, const CompileOptions &options) {
  checkOptions(options);
  ops::validate(list);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const mlir::OwningOpRef<mlir::ModuleOp> module = dd::importOpList(list, context);
  return finish(std::move(list), *module, options);
}

FloatTensor evaluateOnnx(const fs::path &model, const FloatTensor &input, int threads,
                         const Progress &progress) {
  return evaluateModel(
      model, [&] { return importer::readOnnxModel(model); }, input, threads, progress);
}

FloatTensor evaluateConvCase(const meta::ConvCase &conv, const FloatTensor &input, int threads) {
  return evaluateModel(conv.name, [&] { return importer::modelOf(conv); }, input, threads, {});
}

} // namespace npuvae::compiler
