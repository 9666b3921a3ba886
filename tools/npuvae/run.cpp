#include "support/files.h"
#include "tools/common/log.h"
#include "tools/common/picture.h"
#include "tools/inspect/trace.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/decoding.h"
#include "tools/npuvae/output_writer.h"
#include "tools/npuvae/port_arguments.h"

#include <fmt/ranges.h>

#include <chrono>

namespace npuvae::tool {
namespace {

void writeStats(const std::filesystem::path &path, runtime::BackendKind backend,
                const std::vector<double> &wallMs) {
  const std::string json = fmt::format("{{\"backend\": \"{}\", \"wall_ms\": [{:.3f}]}}\n",
                                       nameOf(backend), fmt::join(wallMs, ", "));
  replaceFile(path, asBytes(json));
}

void checkOutputFiles(const RunArguments &arguments, const OutputWriter &writer,
                      const meta::ModelInterface &interface) {
  OutputFiles outputs;
  outputs.spareModel(arguments.decode.bundle);
  writer.claim(outputs);
  for (const auto &[index, file] : matchInputFiles(interface, arguments.inputs))
    outputs.spareInput(file);
  for (const std::optional<std::string> &report : {arguments.stats, arguments.trace})
    if (report)
      outputs.claim(*report);
}

} // namespace

ExitStatus run(const RunArguments &arguments) {
  for (const std::string &output : arguments.outputs)
    if (!output.ends_with(fmt::format("={}", kStandardOutput)))
      requireClipFileType(output);
  const FrameRate rate = FrameRate::parse(arguments.fps);
  runtime::Decoder decoder = openDecoder(arguments.decode);
  const PixelRange range = rangeOf(arguments.decode, decoder.conventions());
  const meta::ModelInterface &interface = decoder.interface();
  const PortFiles files = matchOutputFiles(interface, arguments.outputs, arguments.inputs);
  const InputSteps inputs(interface, decoder.conventions(), arguments.inputs, arguments.decode,
                          IfAbsent::Refuse);
  if (const auto &video = decoder.conventions().video;
      video && video->step == meta::ClipStep::Later && inputs.count() > 1)
    throw Error("{} is the later step of a stream, which cannot start a clip; give the checkpoint "
                "to `npuvae decode` or `encode`",
                arguments.decode.bundle);
  OutputWriter writer(interface, files, inputs.count(), range, rate);
  checkOutputFiles(arguments, writer, interface);

  if (arguments.trace) {
    writeTrace(*arguments.trace, arguments.decode.bundle);
    logInfo("wrote the modelled timeline " + *arguments.trace);
  }

  std::vector<double> wallMs(arguments.repeat);
  const Progress progress = logProgress("decoding");
  const int64_t steps = inputs.count();
  for (int repeat = 0; repeat < arguments.repeat; ++repeat) {
    if (steps > 1)
      decoder.resetState();
    for (int64_t step = 0; step < steps; ++step) {
      DecodeBuffers buffers(interface, inputs.read(step));
      const auto start = std::chrono::steady_clock::now();
      buffers.decode(decoder, [&](double fraction) {
        progress((repeat + (step + fraction) / steps) / arguments.repeat);
      });
      const std::chrono::duration<double, std::milli> took =
          std::chrono::steady_clock::now() - start;
      wallMs[repeat] += took.count();
      if (step + 1 == steps)
        decoder.requireFiniteState();
      if (repeat + 1 == arguments.repeat)
        writer.write(decoder, buffers);
    }
    logDebug(fmt::format("decoded in {:.1f} ms", wallMs[repeat]));
  }

  const ExitStatus status = writer.finish();
  if (arguments.stats)
    writeStats(*arguments.stats, decoder.backend(), wallMs);
  return status;
}

} // namespace npuvae::tool
