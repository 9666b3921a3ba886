#pragma once

#include "tools/npuvae/decoding.h"
#include "tools/npuvae/output_files.h"
#include "tools/npuvae/port_arguments.h"

namespace npuvae::tool {

/// Writes the outputs that `run` was asked for. Several steps are joined into a clip.
class OutputWriter {
public:
  /// The interface and the files outlive it. Throws if an output must be a clip and cannot.
  OutputWriter(const meta::ModelInterface &interface, const PortFiles &files, int64_t steps,
               PixelRange range, FrameRate rate);

  void claim(OutputFiles &outputs) const;

  /// Takes the step that the decoder has just decoded into the buffers.
  void write(const runtime::Decoder &decoder, const DecodeBuffers &buffers);

  /// Falls short if an output was not finite.
  ExitStatus finish();

private:
  std::vector<std::filesystem::path> pathsOf(size_t output) const;
  void writeWhole(size_t output, const DecodeBuffers &buffers) const;

  const meta::ModelInterface &interface_;
  const PortFiles &files_;
  int64_t steps_;
  PixelRange range_;
  /// These two have the outputs that are clips.
  std::map<size_t, ClipFormat> formats_;
  std::map<size_t, ClipWriter> clips_;
  std::map<size_t, int64_t> nonFinite_;
};

} // namespace npuvae::tool
