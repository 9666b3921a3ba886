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

/// Writes what the decodes give for the outputs that were asked for.
class OutputWriter {
public:
  OutputWriter(const meta::ModelInterface &interface, const PortFiles &files, int64_t steps,
               PixelRange range, FrameRate rate)
      : interface_(interface), files_(files), steps_(steps), range_(range) {
    for (const auto &[index, file] : files) {
      const meta::Port &port = interface.outputs[index];
      const bool isForClips = !hasExtension(file, ".npy") && !hasExtension(file, ".png");
      const bool hasFrames = port.shape.size() == 5 && hasExtension(file, ".png") &&
                             (!port.showsStoredImage() || NumberedFiles::parse(file).has_value());
      if (steps == 1 && !isForClips && !hasFrames)
        continue;
      std::optional<Shape> shape = clipShapeOf(port);
      if (!shape)
        throw Error(
            "the output '{}' is {}, but a clip is made of (batch, channels, frames, height, "
            "width), or of the same without frames",
            port.name, fmt::join(port.shape, "x"));
      (*shape)[2] *= steps;
      formats_[index] = {*shape, range.of(port), rate, port.elementType};
    }
  }

  void claim(OutputFiles &outputs) const {
    for (const auto &[index, file] : files_)
      for (const std::filesystem::path &path :
           formats_.contains(index)     ? clipPaths(file, formats_.at(index).shape)
           : hasExtension(file, ".png") ? pngPaths(file, interface_.outputs[index])
                                        : std::vector<std::filesystem::path>{file})
        outputs.claim(path);
  }

  void write(const runtime::Decoder &decoder, const DecodeBuffers &buffers) {
    for (const auto &[index, file] : files_) {
      nonFinite_[index] += decoder.countNonFinite(index);
      if (formats_.contains(index))
        clips_.try_emplace(index, file, formats_.at(index))
            .first->second.write(buffers.outputAsFloats(index));
      else
        writeWhole(buffers, index, file);
    }
  }

  ExitStatus finish() {
    for (auto &[index, clip] : clips_)
      clip.finish();
    ExitStatus status = ExitStatus::Fine;
    for (const auto &[index, file] : files_)
      status = std::max(status, judgeNonFinite(nonFinite_[index],
                                               steps_ * interface_.outputs[index].size(), file));
    return status;
  }

private:
  void writeWhole(const DecodeBuffers &buffers, size_t index, const std::string &file) {
    const meta::Port &port = interface_.outputs[index];
    std::vector<std::filesystem::path> written = {file};
    if (hasExtension(file, ".png"))
      written = writePngs(file, port, buffers.outputAsFloats(index), range_.of(port));
    else
      std::visit([&](const auto &values) { writeNpy(file, port.shape, values); },
                 buffers.output(index));
    for (const std::filesystem::path &path : written)
      logInfo("wrote " + path.string());
  }

  const meta::ModelInterface &interface_;
  const PortFiles &files_;
  int64_t steps_;
  PixelRange range_;
  /// These two have the outputs that are clips.
  std::map<size_t, ClipFormat> formats_;
  std::map<size_t, ClipWriter> clips_;
  std::map<size_t, int64_t> nonFinite_;
};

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
