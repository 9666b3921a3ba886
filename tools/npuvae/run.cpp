#include "support/files.h"
#include "support/npy.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/picture.h"
#include "tools/inspect/trace.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/decoding.h"
#include "tools/npuvae/output_files.h"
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

void requireKnownType(const std::string &file) {
  if (!hasExtension(file, ".png") && !hasExtension(file, ".npy"))
    throw Error("the output {} must end in .png or .npy", file);
}

void checkOutputFiles(const RunArguments &arguments, const PortFiles &files,
                      const meta::ModelInterface &interface) {
  OutputFiles outputs;
  outputs.spareModel(arguments.decode.bundle);
  for (const auto &[index, file] : files) {
    requireKnownType(file);
    if (hasExtension(file, ".png"))
      for (const std::filesystem::path &picture : pngPaths(file, interface.outputs[index]))
        outputs.claim(picture);
    else
      outputs.claim(file);
  }
  for (const auto &[index, file] : matchInputFiles(interface, arguments.inputs))
    outputs.spareInput(file);
  for (const std::optional<std::string> &report : {arguments.stats, arguments.trace})
    if (report)
      outputs.claim(*report);
}

} // namespace

ExitStatus run(const RunArguments &arguments) {
  std::ranges::for_each(arguments.outputs, requireKnownType);
  runtime::Decoder decoder = openDecoder(arguments.decode);
  const PixelRange range = rangeOf(arguments.decode, decoder.conventions());
  const meta::ModelInterface &interface = decoder.interface();
  const PortFiles files = matchOutputFiles(interface, arguments.outputs, arguments.inputs);
  checkOutputFiles(arguments, files, interface);
  DecodeBuffers buffers(interface, readInputs(interface, decoder.conventions(), arguments.inputs,
                                              arguments.decode, IfAbsent::Refuse));

  if (arguments.trace) {
    writeTrace(*arguments.trace, arguments.decode.bundle);
    logInfo("wrote the modelled timeline " + *arguments.trace);
  }

  std::vector<double> wallMs;
  const Progress progress = logProgress("decoding");
  for (int repeat = 0; repeat < arguments.repeat; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    buffers.decode(decoder,
                   [&](double fraction) { progress((repeat + fraction) / arguments.repeat); });
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    wallMs.push_back(took.count());
    logDebug(fmt::format("decoded in {:.1f} ms", took.count()));
  }

  std::vector<std::filesystem::path> written;
  for (const auto &[index, file] : files) {
    const meta::Port &port = interface.outputs[index];
    if (hasExtension(file, ".png"))
      std::ranges::move(writePngs(file, port, buffers.outputAsFloats(index), range.of(port)),
                        std::back_inserter(written));
    else
      std::visit(
          [&](const auto &values) { writeNpy(written.emplace_back(file), port.shape, values); },
          buffers.output(index));
  }
  if (arguments.stats)
    writeStats(*arguments.stats, decoder.backend(), wallMs);
  for (const std::filesystem::path &path : written)
    logInfo("wrote " + path.string());
  ExitStatus status = ExitStatus::Fine;
  for (const auto &[index, file] : files)
    if (const auto *values = std::get_if<std::vector<float>>(&buffers.output(index)))
      status = std::max(status, judgeFiniteness(*values, file));
  return status;
}

} // namespace npuvae::tool
