#include "runtime/renewal.h"
#include "tools/common/log.h"
#include "tools/npuvae/commands.h"

#include <CLI/CLI.hpp>

#include <cstdio>

namespace npuvae::tool {
namespace {

constexpr int kMaxThreads = 1024;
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

void addLoweringOptions(CLI::App &command, LoweringArguments &arguments) {
  command.add_option("--size", arguments.size, "The picture's size, as WxH");
  addRepeated(command, "--input-shape", arguments.inputShapes,
              "An input's shape, as [NAME=]1x4x64x64");
  command.add_option("--fusion", arguments.fusion, "With none, every op is a trip through DRAM")
      ->check(CLI::IsMember({"full", "none"}));
  command
      .add_option("--precision", arguments.precision,
                  "standard, the default, raises what is nearly free; plain raises nothing, and "
                  "full everything")
      ->check(CLI::IsMember({"plain", "standard", "full"}));
  addRepeated(command, "--precise", arguments.preciseNodes, "An ONNX node whose layer is raised");
}

void addTuningDb(CLI::App &command, std::optional<std::string> &path) {
  command.add_option("--tuning-db", path, "The tuning database, if not the user's own");
}

void addThreads(CLI::App &command, int &threads) {
  command.add_option("--threads", threads, "0 is one per processor")
      ->check(CLI::Range(0, kMaxThreads));
}

void addPictureOptions(CLI::App &command, PictureArguments &arguments) {
  addThreads(command, arguments.threads);
  command.add_option("--latent-scale", arguments.latentScale,
                     "The VAE's scaling_factor, by which the input is divided");
  command.add_option("--latent-shift", arguments.latentShift,
                     "The VAE's shift_factor, which is then added");
  command.add_option("--range", arguments.range,
                     "Black and white in the model's output: -1..1 or 0..1");
}

CLI::App *addCompileModel(CLI::App &app, CompileModelArguments &arguments) {
  CLI::App *command = app.add_subcommand("compile-model", "Compile a decoder into a bundle");
  command->add_option("model", arguments.model, "MODEL.onnx or META.json")->required();
  command->add_option("-o,--output", arguments.bundle, "The bundle's folder")->required();
  addLoweringOptions(*command, arguments.lowering);
  addTuningDb(*command, arguments.tuningDb);
  command->add_flag("--random-weights", arguments.randomWeights,
                    "Give a meta JSON seeded random weights");
  command->add_option("--dump-ir", arguments.dumpIrFolder, "A folder for the IR after each pass");
  addRepeated(*command, "--state", arguments.state,
              "INPUT=OUTPUT: the output feeds that input in the next decode");
  CLI::Option *minPsnr = command->add_option("--min-psnr", arguments.minPsnr,
                                             "Raise layers until --input decodes to this many dB");
  minPsnr->needs(addRepeated(*command, "--input", arguments.inputs, "[NAME=]FILE, for --min-psnr"));
  addPictureOptions(*command, arguments.picture);
  for (const char *name : {"--input", "--threads", "--latent-scale", "--latent-shift", "--range"})
    command->get_option(name)->needs(minPsnr);
  return command;
}

void addDecodeOptions(CLI::App &command, DecodeArguments &arguments) {
  command.add_option("bundle", arguments.bundle, "The bundle's folder")->required();
  command.add_option("--backend", arguments.backend, "auto, xrt, sim or cpu");
  addPictureOptions(command, arguments);
  addTuningDb(command, arguments.tuningDb);
}

CLI::App *addRun(CLI::App &app, RunArguments &arguments) {
  CLI::App *command = app.add_subcommand("run", "Decode a latent");
  addDecodeOptions(*command, arguments.decode);
  addRepeated(*command, "--input", arguments.inputs, "[NAME=]FILE: .npy, .safetensors or .latent")
      ->required();
  addRepeated(*command, "-o,--output", arguments.outputs, "[NAME=]FILE: .png or .npy")->required();
  command->add_option("--repeat", arguments.repeat, "How many times to decode")
      ->check(CLI::Range(1, kMaxRepeats));
  command->add_option("--stats", arguments.stats, "A JSON file for the time of each repeat");
  command->add_option("--trace", arguments.trace, "A JSON file for the NPU's modelled timeline");
  return command;
}

CLI::App *addCheck(CLI::App &app, CheckArguments &arguments) {
  CLI::App *command = app.add_subcommand("check", "Compare a bundle with its model in fp32");
  command->add_option("model", arguments.model, "MODEL.onnx")->required();
  addDecodeOptions(*command, arguments.decode);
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
  command->add_option("source", arguments.source, "MODEL.onnx, a bundle, or problem keys")
      ->required();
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

void addDiff(CLI::App &app, DiffArguments &arguments) {
  CLI::App *command = app.add_subcommand("diff", "Compare two op lists by their dataflow");
  command->add_option("operands", arguments.operands, "Two meta JSON files or bundles")->required();
  command->add_option("--format", arguments.format)
      ->check(CLI::IsMember({"text", "json", "markdown"}));
}

ExitStatus dispatch(int argc, char **argv) {
  CLI::App app("Compiles ONNX VAE decoders for the AMD Ryzen AI NPU, and runs them", "npuvae");
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", "npuvae " NPUVAE_VERSION);
  app.require_subcommand(1);
  app.fallthrough();
  std::string logLevel = "info";
  app.add_option("--log-level", logLevel, "What to print on stderr")
      ->check(CLI::IsMember({"trace", "debug", "info", "warn", "error", "off"}));

  CompileModelArguments compileArguments;
  RunArguments runArguments;
  CheckArguments checkArguments;
  InspectArguments inspectArguments;
  BenchArguments benchArguments;
  TuneArguments tuneArguments;
  DisassembleArguments disassembleArguments;
  DoctorArguments doctorArguments;
  DiffArguments diffArguments;
  const CLI::App *compileCommand = addCompileModel(app, compileArguments);
  const CLI::App *runCommand = addRun(app, runArguments);
  const CLI::App *checkCommand = addCheck(app, checkArguments);
  const CLI::App *inspectCommand = addInspect(app, inspectArguments);
  const CLI::App *benchCommand = addBench(app, benchArguments);
  const CLI::App *tuneCommand = addTune(app, tuneArguments);
  const CLI::App *disassembleCommand = addDisassemble(app, disassembleArguments);
  const CLI::App *doctorCommand = addDoctor(app, doctorArguments);
  addDiff(app, diffArguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? ExitStatus::Fine : ExitStatus::Error;
  }

  setLogLevel(logLevel);
  if (compileCommand->parsed())
    return compileModel(compileArguments);
  if (runCommand->parsed())
    return run(runArguments);
  if (checkCommand->parsed())
    return check(checkArguments);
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
  return diff(diffArguments);
}

} // namespace
} // namespace npuvae::tool

int main(int argc, char **argv) {
  using namespace npuvae::tool;
  try {
    npuvae::runtime::renewWith("/proc/self/exe");
    const ExitStatus status = dispatch(argc, argv);
    if (std::fflush(stdout) == 0)
      return static_cast<int>(status);
    logError("cannot write to standard output");
  } catch (const std::bad_alloc &) {
    logError("out of memory; try a smaller picture or batch");
  } catch (const std::exception &error) {
    logError(error.what());
  }
  return static_cast<int>(ExitStatus::Error);
}
