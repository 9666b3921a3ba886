#include "meta/bundle/bundle.h"
#include "runtime/renewal.h"
#include "support/printable.h"
#include "tools/check/job_comparison.h"
#include "tools/common/log.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/decoding.h"

#include <fmt/ranges.h>

namespace npuvae::tool {
namespace {

/// Over a whole decode, each layer's rounding moves the next one's.
constexpr double kLeastWholeSnrDb = 25;

std::vector<Shape> shapesOfOneImage(const std::vector<meta::Port> &ports) {
  std::vector<Shape> shapes = storedShapesOf(ports);
  for (Shape &shape : shapes)
    shape.front() = 1;
  return shapes;
}

std::vector<Bf16> firstImageOf(const std::vector<FloatArray> &inputs,
                               const meta::ModelInterface &interface,
                               const device::DeviceProgram &program) {
  std::vector<Bf16> image;
  for (size_t index = 0, tensor = 0; index < inputs.size(); ++index) {
    const meta::Port &port = interface.inputs[index];
    for (std::vector<float> &values : port.toStoredFrames(inputs[index].values)) {
      values.resize(values.size() / port.storedShape.front());
      std::ranges::copy(toBf16Parts(values, program.inputs.at(tensor++).parts()),
                        std::back_inserter(image));
    }
  }
  return image;
}

std::string snrText(const Deviation &deviation) {
  return deviation.noise == 0 ? "identical" : fmt::format("SNR {:.1f} dB", deviation.snrDb());
}

std::string describeJob(const device::LayerMap &map, size_t job) {
  const device::Layer &layer = map.layers[job];
  return fmt::format("job {}, {} ({}; {}), in run {} from byte {}", job + 1, printable(layer.name),
                     printable(layer.type), printable(layer.tactic), layer.run, layer.firstByte);
}

std::string describeTensor(const device::DeviceTensor &tensor, const WrongTensor &wrong) {
  const auto &[position, byte, expected, actual] = wrong.judgement.wrong.front();
  const std::string place =
      tensor.format == "table"
          ? fmt::format("the {} of channel {}", position.pixel == 0 ? "scale" : "shift",
                        position.channel)
          : fmt::format("row {}, pixel {}, channel {}", position.row, position.pixel,
                        position.channel);
  std::vector<std::string> tiles(wrong.tiles.size());
  std::ranges::transform(wrong.tiles, tiles.begin(), &device::Tile::name);
  return fmt::format("  Tensor: {} ({}{}{}), in {} of {} pieces\n"
                     "  First:  {}, is {:.6g} on the NPU and {:.6g} on the simulator\n"
                     "  Tile:   {} computes that. All wrong pieces come from: {}\n",
                     printable(tensor.name), fmt::join(tensor.shape, "x"),
                     tensor.shape.empty() ? "" : " ", printable(tensor.format),
                     wrong.judgement.wrong.size(), wrong.judgement.pieces, place, actual, expected,
                     wrong.firstTile.name(), fmt::join(tiles, ", "));
}

std::string describeDifference(const device::LayerMap &map, size_t job, const JobResult &result) {
  std::string text = fmt::format("The first to differ is {}.\n", describeJob(map, job));
  for (const WrongTensor &wrong : result.wrong)
    text += describeTensor(map.tensors[wrong.tensor], wrong);
  for (const int64_t input : map.layers[job].inputs)
    if (result.readsOtherMoments && !hasValues(map.tensors[input]))
      text += fmt::format("  The NPU's moments {} differ too, so the fault may lie in gathering "
                          "them.\n",
                          printable(map.tensors[input].name));
  return text;
}

/// Goes on after a difference, since later jobs help to tell faults apart, but not after a failure,
/// which may take 20 s. Gives what went wrong.
std::string compareJobs(JobComparison &comparison, const device::LayerMap &map) {
  std::string findings;
  for (size_t job = 0; job < map.layers.size(); ++job) {
    // If the job hangs the machine, this much is left.
    fmt::print("{:>4}  {:<58}  ", job + 1, printable(map.layers[job].name));
    std::fflush(stdout);
    const JobResult result = comparison.compareNextJob();
    if (result.failure) {
      fmt::print("failed\n");
      return findings + fmt::format("The NPU does not finish {}:\n  {}\n", describeJob(map, job),
                                    printable(*result.failure));
    }
    fmt::print("{}{}\n",
               !result.wrong.empty()         ? "differs, "
               : result.deviation.noise == 0 ? ""
                                             : "close, ",
               result.deviation.signal + result.deviation.noise == 0 ? "no values to judge"
                                                                     : snrText(result.deviation));
    if (findings.empty() && !result.wrong.empty())
      findings = describeDifference(map, job, result);
  }
  return findings;
}

std::string describeHangInSequence(const device::LayerMap &map, size_t job,
                                   const std::string &failure) {
  return fmt::format("Each job holds alone, but after the earlier ones the NPU does not finish "
                     "{}:\n  {}\n",
                     describeJob(map, job), printable(failure));
}

std::string compareWhole(const JobComparison &comparison, const device::LayerMap &map) {
  const WholeResult whole = comparison.compareWhole();
  if (whole.failure)
    return describeHangInSequence(map, whole.failingJob, *whole.failure);
  fmt::print("\nThe whole decode: {}\n", snrText(whole.deviation));
  if (whole.deviation.snrDb() >= kLeastWholeSnrDb)
    return "";
  fmt::print("Each job holds alone, but the whole decode is not within {} dB of the simulator's. "
             "Now each runs after the earlier ones.\n",
             kLeastWholeSnrDb);
  std::fflush(stdout);
  const std::optional<FaultyJob> faulty = comparison.findFaultInSequence();
  if (!faulty)
    return "Each job holds after the earlier ones too. Either the fault comes and goes, or this "
           "model magnifies the NPU's rounding.\n";
  if (faulty->result.failure)
    return describeHangInSequence(map, faulty->job, *faulty->result.failure);
  return describeDifference(map, faulty->job, faulty->result);
}

} // namespace

ExitStatus checkAgainstSim(const CheckArguments &arguments) {
  const runtime::BackendKind backend = runtime::parseBackendKind(arguments.decode.backend);
  if (backend != runtime::BackendKind::Xrt && backend != runtime::BackendKind::Auto)
    throw Error("--against sim checks the NPU, so it cannot go with --backend {}", nameOf(backend));
  if (arguments.minPsnr || arguments.perLayer || arguments.html)
    throw Error("--min-psnr, --per-layer and --html compare with the model, so they cannot go with "
                "--against sim");
  const meta::Bundle bundle(arguments.decode.bundle);
  const meta::ModelInterface &interface = bundle.interface();
  runtime::Npu npu = runtime::Npu::find();
  const device::DeviceProgram program = runtime::loadRunnableProgram(bundle, logInfo);
  JobComparison comparison(
      std::move(npu), program, shapesOfOneImage(interface.inputs),
      shapesOfOneImage(interface.outputs),
      firstImageOf(readInputs(interface, bundle.conventions(), arguments.inputs, arguments.decode,
                              IfAbsent::UseNoise),
                   interface, program),
      arguments.decode.threads);

  std::string findings = compareJobs(comparison, program.layerMap);
  if (findings.empty())
    findings = compareWhole(comparison, program.layerMap);
  if (findings.empty())
    return ExitStatus::Fine;
  fmt::print("\n{}", findings);
  return ExitStatus::Differs;
}

} // namespace npuvae::tool
