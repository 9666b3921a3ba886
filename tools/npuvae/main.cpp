#include "runtime/decoder.h"
#include "runtime/renewal.h"
#include "support/interruptions.h"
#include "support/printable.h"
#include "tools/common/log.h"
#include "tools/npuvae/commands.h"

#include <CLI/CLI.hpp>
#include <llvm/Support/ErrorHandling.h>

#include <csignal>
#include <cstdio>

namespace npuvae::tool {
namespace {

constexpr int kMaxRepeats = 1'000'000;

/// An option that takes one value each time that it is given.
CLI::Option *addRepeated(CLI::App &command, const std::string &name,
                         std::vector<std::string> &values, const std::string &help) {
  return command.add_option(name, values, help + "; may repeat")
      ->expected(1)
      ->allow_extra_args(false)
      ->take_all()
      ->default_str("");
}

void addPrecision(CLI::App &command, std::optional<std::string> &precision) {
  command
      .add_option("--precision", precision,
                  "Which layers multiply with twice the bits: none (plain), those where it is "
                  "nearly free (standard) or all (full). The default is standard, but full for "
                  "decode and encode on cpu")
      ->check(CLI::IsMember({"plain", "standard", "full"}));
}

void addPart(CLI::App &command, std::optional<std::string> &part) {
  command.add_option("--part", part, "Which part of the VAE; a checkpoint's decoder by default")
      ->check(CLI::IsMember({"decoder", "encoder", "distribution"}));
}

void addFamily(CLI::App &command, std::optional<std::string> &family) {
  command.add_option("--family", family,
                     "sd, sdxl, sd3 or flux1, where the model does not tell its latents' scaling");
}

void addTimestep(CLI::App &command, std::optional<double> &timestep) {
  command.add_option("--timestep", timestep, "From 0 to 1, for a decoder that takes one");
}

void addLoweringOptions(CLI::App &command, LoweringArguments &arguments) {
  command.add_option("--size", arguments.size, "The picture's size, as WxH");
  addRepeated(command, "--input-shape", arguments.inputShapes,
              "An input's shape, as [NAME=]1x4x64x64");
  command.add_option("--fusion", arguments.fusion, "With none, every op is a trip through DRAM")
      ->check(CLI::IsMember({"full", "none"}));
  addPrecision(command, arguments.precision);
  addRepeated(command, "--precise", arguments.preciseNodes,
              "A node whose layer multiplies with twice the bits");
}

void addTuningDb(CLI::App &command, std::optional<std::string> &path) {
  command.add_option("--tuning-db", path, "The tuning database, if not the user's own");
}

void addThreads(CLI::App &command, int &threads) {
  command.add_option("--threads", threads, "0 is one per processor")
      ->check(CLI::Range(0, runtime::kMaxThreads));
}

void addFps(CLI::App &command, std::string &fps) {
  command.add_option("--fps", fps, "Frames a second in a Y4M output, such as 24 or 30000/1001");
}

void addPictureOptions(CLI::App &command, PictureArguments &arguments) {
  addThreads(command, arguments.threads);
  command.add_flag("--scaled", arguments.scaled, "The latent is scaled, as a diffusion model's is");
  addFamily(command, arguments.family);
  command.add_option("--latent-scale", arguments.latentScale,
                     "The VAE's scaling_factor, by which a scaled latent is divided");
  command.add_option("--latent-shift", arguments.latentShift,
                     "The VAE's shift_factor, which is then added");
  command.add_option("--range", arguments.range,
                     "Black and white in the model's pictures: -1..1 or 0..1");
}

CLI::App *addCompileModel(CLI::App &app, CompileModelArguments &arguments) {
  CLI::App *command = app.add_subcommand("compile-model", "Compile a VAE into a bundle");
  command->add_option("model", arguments.model, "A checkpoint, MODEL.onnx or META.json")
      ->required();
  command->add_option("-o,--output", arguments.bundle, "The bundle's folder")->required();
  addPart(*command, arguments.part);
  command->add_option("--step", arguments.step, "A whole clip, or a step of a stream")
      ->check(CLI::IsMember({"whole", "first", "later"}));
  addTimestep(*command, arguments.timestep);
  addLoweringOptions(*command, arguments.lowering);
  addTuningDb(*command, arguments.tuningDb);
  command->add_flag("--random-weights", arguments.randomWeights,
                    "Give a meta JSON seeded random weights");
  command->add_flag("--require-npu", arguments.requireNpu,
                    "Fail, and write no bundle, if the NPU cannot run the model");
  command
      ->add_flag("--cpu-only", arguments.cpuOnly, "Compile nothing for the NPU, which is quicker")
      ->excludes("--require-npu");
  command
      ->add_option("--share-weights-with", arguments.otherSize,
                   "A bundle of the model at another size, whose weights are then stored once")
      ->check(CLI::ExistingDirectory);
  command->add_option("--dump-ir", arguments.dumpIrFolder, "A folder for the IR after each pass");
  addRepeated(*command, "--state", arguments.state,
              "INPUT=OUTPUT: the output feeds that input in the next decode");
  command->add_option("--seed", arguments.seed, "For the noise of a model that draws its own");
  CLI::Option *minPsnr =
      command->add_option("--min-psnr", arguments.minPsnr,
                          "Make layers more precise until --input decodes to this many dB");
  minPsnr->needs(addRepeated(*command, "--input", arguments.inputs, "[NAME=]FILE, for --min-psnr"));
  addPictureOptions(*command, arguments.picture);
  for (const char *name : {"--input", "--threads", "--scaled"})
    command->get_option(name)->needs(minPsnr);
  return command;
}

CLI::App *addVaeCommand(CLI::App &app, VaeArguments &arguments, bool isDecode) {
  constexpr const char *kLatent = "The latent: .npy, .safetensors or .latent";
  const char *picture = isDecode
                            ? "The picture or clip: .png, .npy, .y4m, or - for Y4M"
                            : "The picture or clip: .png, .jpg or .npy, or numbered as in_%04d.png";
  CLI::App *command = isDecode ? app.add_subcommand("decode", "Make a picture of a latent")
                               : app.add_subcommand("encode", "Make a latent of a picture");
  command->add_option("model", arguments.model, "A checkpoint, MODEL.onnx or a bundle")->required();
  command->add_option("--input", arguments.input, isDecode ? kLatent : picture)->required();
  command->add_option("-o,--output", arguments.output, isDecode ? picture : kLatent)->required();
  command->add_option("--backend", arguments.backend, "auto, xrt, sim or cpu");
  addPrecision(*command, arguments.precision);
  addPictureOptions(*command, arguments);
  if (isDecode) {
    addFps(*command, arguments.fps);
    addTimestep(*command, arguments.timestep);
  }
  return command;
}

CLI::App *addDescribe(CLI::App &app, DescribeArguments &arguments) {
  CLI::App *command = app.add_subcommand("describe", "Give a model's files and scaling as JSON");
  command->add_option("model", arguments.model, "A checkpoint or MODEL.onnx")->required();
  addPart(*command, arguments.part);
  addFamily(*command, arguments.family);
  command->add_option("-o,--output", arguments.output, "A file, in place of standard output");
  return command;
}

CLI::App *addCache(CLI::App &app, CacheArguments &arguments) {
  CLI::App *command = app.add_subcommand("cache", "List or clear the sizes that were compiled");
  command->add_option("action", arguments.action)->check(CLI::IsMember({"list", "clear"}));
  return command;
}

void addDecodeOptions(CLI::App &command, DecodeArguments &arguments) {
  command.add_option("bundle", arguments.bundle, "The bundle's folder")->required();
  command.add_option("--backend", arguments.backend, "auto, xrt, sim or cpu");
  addPictureOptions(command, arguments);
  addTuningDb(command, arguments.tuningDb);
}

CLI::App *addRun(CLI::App &app, RunArguments &arguments) {
  CLI::App *command = app.add_subcommand("run", "Run a bundle");
  addDecodeOptions(*command, arguments.decode);
  addRepeated(*command, "--input", arguments.inputs,
              "[NAME=]FILE: .npy, .safetensors, .latent, .png or .jpg")
      ->required();
  addRepeated(*command, "-o,--output", arguments.outputs,
              "[NAME=]FILE: .png, .npy, .y4m, or - for Y4M on standard output")
      ->required();
  addFps(*command, arguments.fps);
  command->add_option("--repeat", arguments.repeat, "How many times to decode")
      ->check(CLI::Range(1, kMaxRepeats));
  command->add_option("--stats", arguments.stats, "A JSON file for the time of each repeat");
  command->add_option("--trace", arguments.trace, "A JSON file for the NPU's modelled timeline");
  return command;
}

CLI::App *addCheck(CLI::App &app, CheckArguments &arguments) {
  CLI::App *command = app.add_subcommand(
      "check", "Compare a bundle with its model in fp32, or the NPU with the simulator");
  command
      ->add_option("model", arguments.model, "A checkpoint or MODEL.onnx; --against sim needs none")
      ->required();
  addDecodeOptions(*command, arguments.decode);
  command
      ->add_option("--against", arguments.against,
                   "With sim, compares the NPU with the simulator, layer by layer")
      ->check(CLI::IsMember({"model", "sim"}));
  // A lone operand is parsed as the model.
  const CLI::Option *bundle = command->get_option("bundle")->required(false);
  command->callback([bundle, &arguments] {
    if (bundle->count() > 0)
      return;
    if (arguments.against != "sim")
      throw CLI::RequiredError("bundle");
    arguments.decode.bundle = std::exchange(arguments.model, "");
  });
  addRepeated(*command, "--input", arguments.inputs, "[NAME=]FILE; seeded noise if absent");
  command->add_option("--min-psnr", arguments.minPsnr, "Exit with 1 below this many dB");
  command->add_flag("--per-layer", arguments.perLayer, "Give the error of each layer");
  command->add_option("--html", arguments.html, "Write a page of pictures and errors by layer");
  return command;
}

CLI::App *addInspect(CLI::App &app, InspectArguments &arguments) {
  CLI::App *command = app.add_subcommand("inspect", "List the layers, with their modelled times");
  command->add_option("bundle", arguments.bundle, "The bundle's folder")->required();
  command->add_option("--format", arguments.format)->check(CLI::IsMember({"text", "json", "html"}));
  return command;
}

CLI::App *addBench(CLI::App &app, BenchArguments &arguments) {
  CLI::App *command = app.add_subcommand("bench", "Check and time single convolutions");
  command->add_option("files", arguments.files, "CASES.json, or problem keys")->required();
  command->add_option("--preset", arguments.preset, "Only the cases of this preset");
  command->add_option("--name", arguments.name, "Only the cases whose name holds this");
  command->add_option("--backend", arguments.cases.backends, "Where to run them")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(CLI::IsMember({"cpu", "sim"}));
  command->add_flag("--plan-only", arguments.cases.planOnly, "Only compile them for the NPU");
  command->add_option("--min-snr", arguments.cases.minSnr, "A case fails below this many dB");
  command->add_option("--format", arguments.format)->check(CLI::IsMember({"text", "json"}));
  addThreads(*command, arguments.cases.threads);
  addTuningDb(*command, arguments.tuningDb);
  return command;
}

CLI::App *addTune(CLI::App &app, TuneArguments &arguments) {
  CLI::App *command = app.add_subcommand("tune", "Find and remember each convolution's best way");
  command->add_option("source", arguments.source, "A model, a bundle, or problem keys")->required();
  command->add_option("--device", arguments.devices, "What to tune for")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(CLI::IsMember({"cpu", "npu"}));
  addLoweringOptions(*command, arguments.lowering);
  addThreads(*command, arguments.threads);
  addTuningDb(*command, arguments.tuningDb);
  return command;
}

CLI::App *addDisassemble(CLI::App &app, DisassembleArguments &arguments) {
  CLI::App *command = app.add_subcommand("disassemble", "List the NPU's instructions");
  command->add_option("path", arguments.path, "A bundle, or one stream's .bin file")->required();
  return command;
}

CLI::App *addDoctor(CLI::App &app, DoctorArguments &arguments) {
  CLI::App *command = app.add_subcommand("doctor", "Check that this machine can use its NPU");
  CLI::Option *selfTest = command->add_flag("--self-test", arguments.selfTest,
                                            "Also run tiny programs against the simulator");
  command->add_option("--backend", arguments.backend, "Where the self-test runs")
      ->check(CLI::IsMember({"xrt", "sim", "cpu"}))
      ->needs(selfTest);
  command->add_option("--report", arguments.report, "A JSON file for the self-test's results")
      ->needs(selfTest);
  return command;
}

CLI::App *addSetupNpu(CLI::App &app, SetupNpuArguments &arguments) {
  CLI::App *command = app.add_subcommand(
      "setup-npu", "Install AMD's open toolchain, build the overlays with it, and test them");
  command->add_option("--wheels", arguments.wheels, "A folder with the toolchain's two wheels")
      ->check(CLI::ExistingDirectory);
  command->add_flag("-y,--yes", arguments.yes, "Download them without asking");
  command->add_flag("--careful", arguments.careful, "Build with compact loops and no pipelining");
  command->add_flag("--build-only", arguments.buildOnly, "Run neither doctor nor the self-test");
  return command;
}

void addDiff(CLI::App &app, DiffArguments &arguments) {
  CLI::App *command =
      app.add_subcommand("diff", "Tell what differs between two models, and by how much");
  command->add_option("operands", arguments.operands, "Two models, bundles or meta JSON files")
      ->required();
  addPart(*command, arguments.part);
  addLoweringOptions(*command, arguments.lowering);
  command->add_flag("--all", arguments.all, "List every change of weights, not just the largest");
  command->add_option("--format", arguments.format)
      ->check(CLI::IsMember({"text", "json", "markdown"}));
}

/// LLVM cannot throw, and ends here if it fails to write the IR that it dumps.
void exitOnLlvmError(void * /*data*/, const char *reason, bool isCrash) {
  logError(reason);
  if (!isCrash)
    std::_Exit(static_cast<int>(ExitStatus::Error));
}

ExitStatus dispatch(int argc, char **argv) {
  CLI::App app("Compiles VAEs for the AMD Ryzen AI NPU, and runs them", "npuvae");
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", "npuvae " NPUVAE_VERSION);
  // With one required, a mistyped command would be reported as missing and not by its name.
  app.require_subcommand(0, 1);
  app.fallthrough();
  app.failure_message([](const CLI::App *, const CLI::Error &error) {
    return printable(error.what()) + "\nRun with --help for more information.\n";
  });
  std::string logLevel = "info";
  app.add_option("--log-level", logLevel, "What to print on stderr")
      ->check(CLI::IsMember({"trace", "debug", "info", "warn", "error", "off"}));

  VaeArguments vaeArguments;
  DescribeArguments describeArguments;
  CacheArguments cacheArguments;
  CompileModelArguments compileArguments;
  RunArguments runArguments;
  CheckArguments checkArguments;
  InspectArguments inspectArguments;
  BenchArguments benchArguments;
  TuneArguments tuneArguments;
  DisassembleArguments disassembleArguments;
  DoctorArguments doctorArguments;
  SetupNpuArguments setupArguments;
  DiffArguments diffArguments;
  const CLI::App *decodeCommand = addVaeCommand(app, vaeArguments, /*isDecode=*/true);
  const CLI::App *encodeCommand = addVaeCommand(app, vaeArguments, /*isDecode=*/false);
  const CLI::App *describeCommand = addDescribe(app, describeArguments);
  const CLI::App *cacheCommand = addCache(app, cacheArguments);
  const CLI::App *compileCommand = addCompileModel(app, compileArguments);
  const CLI::App *runCommand = addRun(app, runArguments);
  const CLI::App *checkCommand = addCheck(app, checkArguments);
  const CLI::App *inspectCommand = addInspect(app, inspectArguments);
  const CLI::App *benchCommand = addBench(app, benchArguments);
  const CLI::App *tuneCommand = addTune(app, tuneArguments);
  const CLI::App *disassembleCommand = addDisassemble(app, disassembleArguments);
  const CLI::App *doctorCommand = addDoctor(app, doctorArguments);
  const CLI::App *setupCommand = addSetupNpu(app, setupArguments);
  addDiff(app, diffArguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? ExitStatus::Fine : ExitStatus::Error;
  }

  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return ExitStatus::Error;
  }

  setLogLevel(logLevel);
  if (decodeCommand->parsed())
    return decode(vaeArguments);
  if (encodeCommand->parsed())
    return encode(vaeArguments);
  if (describeCommand->parsed())
    return describe(describeArguments);
  if (cacheCommand->parsed())
    return cache(cacheArguments);
  if (compileCommand->parsed())
    return compileModel(compileArguments);
  if (runCommand->parsed())
    return run(runArguments);
  if (checkCommand->parsed())
    return checkArguments.against == "sim" ? checkAgainstSim(checkArguments)
                                           : check(checkArguments);
  if (inspectCommand->parsed())
    return inspect(inspectArguments);
  if (benchCommand->parsed())
    return bench(benchArguments);
  if (tuneCommand->parsed())
    return tune(tuneArguments);
  if (disassembleCommand->parsed())
    return disassemble(disassembleArguments);
  if (doctorCommand->parsed())
    return doctor(doctorArguments);
  if (setupCommand->parsed())
    return setupNpu(setupArguments);
  return diff(diffArguments);
}

} // namespace
} // namespace npuvae::tool

int main(int argc, char **argv) {
  using namespace npuvae::tool;
  // A write past `ulimit -f` then fails as one to a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  npuvae::handleInterruptions();
  llvm::install_fatal_error_handler(exitOnLlvmError);
  try {
    npuvae::runtime::renewWith("/proc/self/exe");
    const ExitStatus status = dispatch(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0)
      return static_cast<int>(status);
    logError("cannot write to standard output");
  } catch (const std::bad_alloc &) {
    logError("out of memory; try a smaller picture or batch");
  } catch (const std::exception &error) {
    logError(error.what());
  }
  return static_cast<int>(ExitStatus::Error);
}
