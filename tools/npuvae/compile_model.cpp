#include "compiler/driver/compile.h"
#include "compiler/import/checkpoint/checkpoint.h"
#include "meta/bundle/bundle.h"
#include "meta/dd/op_list_meta.h"
#include "support/error_context.h"
#include "support/files.h"
#include "support/huge_pages.h"
#include "support/printable.h"
#include "tools/check/precision_search.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/precise_options.h"
#include "tools/common/tuning.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/compile_options.h"
#include "tools/npuvae/decoding.h"
#include "tools/npuvae/model_file.h"
#include "tools/npuvae/port_arguments.h"

#include <fmt/ranges.h>

namespace npuvae::tool {
namespace fs = std::filesystem;
namespace {

ops::OpList readOpList(const CompileModelArguments &arguments) {
  const fs::path path = arguments.model;
  meta::DdMeta meta = meta::readDdMeta(path);
  return within(path.string(), [&] {
    if (arguments.randomWeights)
      return meta::toOpListWithRandomWeights(meta);
    ops::OpList list = meta::toOpList(meta, path.parent_path());
    const auto stale = meta::refreshChecksums(meta, path.parent_path());
    if (stale.empty())
      return list;
    const std::string finding = fmt::format(
        "{} constant(s), the first being {}, are edited or damaged", stale.size(), stale[0]);
    if (resolveDestination(arguments.bundle) == fs::canonical(fs::absolute(path).parent_path()))
      throw Error("{}; if you edited them, compile into another folder", finding);
    logWarning(finding);
    return list;
  });
}

void requirePlanIfAsked(const CompileModelArguments &arguments,
                        const compiler::CompiledModel &model) {
  if (arguments.requireNpu && !model.deviceProgram)
    throw Error("the NPU cannot run this model, and --require-npu is given: {}",
                model.whyNoDeviceProgram);
}

/// The options take the place of what the model says of itself.
meta::VaeConventions conventionsOf(const CompileModelArguments &arguments,
                                   meta::VaeConventions conventions) {
  if (const std::optional<meta::LatentScaling> given = givenScaling(arguments.picture))
    conventions.scalings = {*given};
  if (const std::optional<std::string> &range = arguments.picture.range) {
    PixelRange::parse(*range);
    conventions.range = range;
  }
  return conventions;
}

meta::BundleContents contentsOf(const CompileModelArguments &arguments,
                                compiler::CompiledModel model, meta::VaeConventions conventions) {
  requirePlanIfAsked(arguments, model);
  for (const std::string &note : model.notes)
    logInfo(note);
  return {std::move(model.interface), std::move(model.opList), std::move(model.deviceProgram),
          std::move(model.whyNoDeviceProgram), std::move(conventions)};
}

bool isPlain(const ops::OpList &list) {
  return std::ranges::none_of(list.tensors,
                              [](const ops::Tensor &tensor) { return tensor.type.isSplit; });
}

/// An edited op list may have other sizes, which a port follows if its channels are first or last.
std::vector<meta::Port> refit(std::vector<meta::Port> ports,
                              const std::vector<Shape> &storedShapes) {
  if (const size_t listed = storedShapesOf(ports).size(); listed != storedShapes.size())
    throw Error("it lists {} inputs or outputs where the op list has {}", listed,
                storedShapes.size());
  for (size_t index = 0; index < ports.size(); ++index) {
    meta::Port &port = ports[index];
    const auto frames = std::span(storedShapes).subspan(firstTensorOf(ports, index), port.frames);
    if (std::ranges::count(frames, port.storedShape) == port.frames)
      continue;
    if (port.layout == meta::Layout::Other)
      throw Error("'{}' no longer fits the op list", port.name);
    meta::Port resized = meta::Port::of(port.name, frames.front(), port.layout);
    resized.elementType = port.elementType;
    resized.rounds = port.rounds;
    resized.codebook = port.codebook;
    resized.noiseSeed = port.noiseSeed;
    port = std::move(resized);
  }
  return ports;
}

/// The op list is NHWC whatever the model was. Only a bundle's manifest remembers the model's
/// ports; without one they are taken to be ONNX's usual NCHW.
meta::ModelInterface findInterface(const fs::path &folder, const ops::OpList &list,
                                   const std::vector<std::string> &state) {
  const fs::path manifest = folder / meta::kManifestFile;
  meta::ModelInterface interface = meta::ModelInterface::of(list, meta::Layout::ChannelsFirst);
  if (meta::isBundle(folder)) {
    const meta::ModelInterface previous = meta::readManifest(folder).interface;
    within(manifest.string() + " is of another model", [&] {
      interface = {refit(previous.inputs, list.shapesOf(list.inputs)),
                   refit(previous.outputs, list.shapesOf(list.outputs))};
      interface.validate();
      if (state.empty())
        for (const auto [input, output] : previous.state)
          interface.addState(previous.inputs[input].name, previous.outputs[output].name);
    });
  } else if (exists(manifest)) {
    logWarning(manifest.string() + " is damaged or not npuvae's, so the model is taken to be NCHW" +
               (interface.isSimple() ? "" : ", with float32 ports and no state"));
  } else if (list.inputs.size() > 1 || list.outputs.size() > 1) {
    logWarning(manifest.string() + " is absent, so the ports lose their names, types and state");
  }
  addState(interface, state);
  return interface;
}

meta::BundleContents compileMeta(const CompileModelArguments &arguments,
                                 const compiler::CompileOptions &options) {
  const fs::path folder = fs::absolute(arguments.model).parent_path();
  const auto lock = meta::FolderLock::forReading(folder);
  ops::OpList list = readOpList(arguments);
  const std::optional<std::string> &precision = arguments.lowering.precision;
  if ((precision && !(precision == "plain" && isPlain(list))) || !options.preciseNodes.empty() ||
      arguments.minPsnr)
    throw Error("{} has its weights rounded already, so its precision cannot change; compile the "
                "ONNX model or the checkpoint",
                arguments.model);
  meta::ModelInterface interface = findInterface(folder, list, arguments.state);
  if (arguments.seed)
    interface.seedNoise(*arguments.seed);
  meta::VaeConventions conventions;
  if (meta::isBundle(folder))
    conventions = meta::readManifest(folder).conventions;
  if (arguments.part)
    conventions.part = partNamed(arguments.part);
  if (arguments.picture.family)
    conventions.scalings = {importer::scalingOfFamily(*arguments.picture.family)};
  return contentsOf(arguments,
                    compiler::compileOpList(std::move(list), options, std::move(interface)),
                    conventionsOf(arguments, conventions));
}

compiler::CompiledModel compileFile(const CompileModelArguments &arguments, const ModelFile &model,
                                    const compiler::CompileOptions &options) {
  compiler::CompiledModel compiled = compiler::compile(*model.source, options);
  addState(compiled.interface, arguments.state);
  if (arguments.seed)
    compiled.interface.seedNoise(*arguments.seed);
  return compiled;
}

struct Compilation {
  meta::BundleContents contents;
  /// What `--min-psnr` found, as lines for stdout.
  std::string findings;
  bool fallsShort = false;
};

Compilation compileToTarget(const CompileModelArguments &arguments, const ModelFile &model,
                            compiler::CompileOptions options, double minPsnr) {
  if (options.precision == compiler::Precision::Plain)
    throw Error(
        "--min-psnr starts from what is nearly free, so it cannot go with --precision plain");
  if (!std::isfinite(minPsnr))
    throw Error("--min-psnr must be finite, but is {}", minPsnr);
  const PixelRange range = rangeOf(arguments.picture, model.conventions);
  const compiler::CompiledModel start = compileFile(arguments, model, options);
  requirePlanIfAsked(arguments, start);
  RaisedModel raised =
      raiseToTarget(*model.source, options, start,
                    {minPsnr,
                     readInputs(start.interface, model.conventions, arguments.inputs,
                                arguments.picture, IfAbsent::Refuse),
                     range, arguments.picture.threads});
  if (options.dumpIrFolder) {
    options.preciseNodes.insert(options.preciseNodes.end(), raised.nodes.begin(),
                                raised.nodes.end());
    raised.compiled = compileFile(arguments, model, options);
  }

  raised.compiled.interface = start.interface;

  std::string findings = fmt::format("PSNR: {:.2f} dB on cpu", raised.cpuDb);
  if (raised.simDb)
    findings += fmt::format(", {:.2f} dB on sim", *raised.simDb);
  findings += fmt::format(", with {} layer(s) raised\n", raised.nodes.size());
  if (!raised.nodes.empty())
    findings += fmt::format("To raise the same without a search: {}\n",
                            printable(preciseOptions(raised.nodes)));
  const double shortfall = minPsnr - raised.psnrDb();
  if (shortfall > 0)
    logError(fmt::format("with every layer raised, the PSNR stays {:.2f} dB below {} dB", shortfall,
                         minPsnr));
  return {contentsOf(arguments, std::move(raised.compiled), model.conventions), findings,
          shortfall > 0};
}

Compilation compileModelFile(const CompileModelArguments &arguments,
                             const compiler::CompileOptions &options) {
  ModelFile model =
      openModelFile(arguments.model, partNamed(arguments.part), arguments.picture.family,
                    {meta::parseClipStep(arguments.step), arguments.timestep});
  model.conventions = conventionsOf(arguments, model.conventions);
  if (arguments.minPsnr)
    return compileToTarget(arguments, model, options, *arguments.minPsnr);
  return {contentsOf(arguments, compileFile(arguments, model, options), model.conventions)};
}

} // namespace

ExitStatus compileModel(const CompileModelArguments &arguments) {
  const bool isMeta = hasExtension(arguments.model, ".json");
  if (const fs::path name = fs::path(arguments.model).filename();
      name == "config.json" || name == "model_index.json")
    throw Error("{} holds no weights; name its folder", arguments.model);
  if (arguments.randomWeights && !isMeta)
    throw Error("--random-weights is for a meta JSON; an ONNX model or a checkpoint brings its own "
                "weights");
  if (isMeta && (arguments.step != "whole" || arguments.timestep))
    throw Error("{} is an op list, so its step and its timestep cannot change", arguments.model);
  const meta::TuningDb tuning = openTuningDb(arguments.tuningDb);
  compiler::CompileOptions options = optionsFrom(arguments.lowering);
  options.dumpIrFolder = arguments.dumpIrFolder;
  options.tuning = &tuning;
  options.isCpuOnly = arguments.cpuOnly;
  meta::requireReplaceable(arguments.bundle);

  // A search also decodes, and huge pages would add to that memory.
  if (arguments.minPsnr)
    keepFreedMemory();
  else
    keepHeapOnHugePages();
  logInfo("compiling " + arguments.model);
  const auto [contents, findings, fallsShort] =
      isMeta ? Compilation{compileMeta(arguments, options)} : compileModelFile(arguments, options);
  logTuningUses(tuning);
  if (!contents.device && !arguments.cpuOnly)
    logWarning("the bundle will run on the cpu back end only: " + contents.whyNoDevice);
  meta::writeBundle(arguments.bundle, contents, arguments.otherSize);
  fmt::print("{}: {}, {} ops, {} instruction streams\n", printable(arguments.bundle),
             describeShapes(contents.interface), contents.opList.ops.size(),
             contents.device ? contents.device->streams.size() : 0);
  fmt::print("{}", findings);
  return fallsShort ? ExitStatus::Differs : ExitStatus::Fine;
}

} // namespace npuvae::tool
