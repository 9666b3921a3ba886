#include "tools/npuvae/output_writer.h"

#include "support/npy.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"

#include <fmt/ranges.h>

namespace npuvae::tool {
namespace {

/// Whether even one decode's values go to this file as a clip.
bool isClipFile(const std::string &file, const meta::Port &port) {
  if (!hasExtension(file, ".png"))
    return !hasExtension(file, ".npy");
  return port.shape.size() == 5 && (!port.showsStoredImage() || NumberedFiles::parse(file));
}

} // namespace

OutputWriter::OutputWriter(const meta::ModelInterface &interface, const PortFiles &files,
                           int64_t steps, PixelRange range, FrameRate rate)
    : interface_(interface), files_(files), steps_(steps), range_(range) {
  for (const auto &[output, file] : files) {
    const meta::Port &port = interface.outputs[output];
    if (steps == 1 && !isClipFile(file, port))
      continue;
    std::optional<Shape> shape = clipShapeOf(port);
    if (!shape)
      throw Error("the output '{}' is {}, but a clip is made of (batch, channels, frames, height, "
                  "width), or of the same without frames",
                  port.name, fmt::join(port.shape, "x"));
    (*shape)[2] *= steps;
    formats_[output] = {*shape, range.of(port), rate, port.elementType};
  }
}

std::vector<std::filesystem::path> OutputWriter::pathsOf(size_t output) const {
  const std::string &file = files_.at(output);
  if (formats_.contains(output))
    return clipPaths(file, formats_.at(output).shape);
  if (hasExtension(file, ".png"))
    return pngPaths(file, interface_.outputs[output]);
  return {file};
}

void OutputWriter::claim(OutputFiles &outputs) const {
  for (const auto &[output, file] : files_)
    for (const std::filesystem::path &path : pathsOf(output))
      outputs.claim(path);
}

void OutputWriter::write(const runtime::Decoder &decoder, const DecodeBuffers &buffers) {
  for (const auto &[output, file] : files_) {
    nonFinite_[output] += decoder.countNonFinite(output);
    if (formats_.contains(output)) {
      ClipWriter &clip = clips_.try_emplace(output, file, formats_.at(output)).first->second;
      clip.write(buffers.outputAsFloats(output));
    } else {
      writeWhole(output, buffers);
    }
  }
}

void OutputWriter::writeWhole(size_t output, const DecodeBuffers &buffers) const {
  const meta::Port &port = interface_.outputs[output];
  const std::string &file = files_.at(output);
  if (hasExtension(file, ".png"))
    writePngs(file, port, buffers.outputAsFloats(output), range_.of(port));
  else
    std::visit([&](const auto &values) { writeNpy(file, port.shape, values); },
               buffers.output(output));
  for (const std::filesystem::path &path : pathsOf(output))
    logInfo("wrote " + path.string());
}

ExitStatus OutputWriter::finish() {
  for (auto &[output, clip] : clips_)
    clip.finish();
  ExitStatus status = ExitStatus::Fine;
  for (const auto &[output, file] : files_) {
    const int64_t values = steps_ * interface_.outputs[output].size();
    status = std::max(status, judgeNonFinite(nonFinite_[output], values, file));
  }
  return status;
}

} // namespace npuvae::tool
