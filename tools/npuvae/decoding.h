// The steps that the commands that decode share.
#pragma once

#include "compiler/driver/compile.h"
#include "runtime/decoder.h"
#include "tools/common/clip_writer.h"
#include "tools/common/picture.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/input_steps.h"

#include <filesystem>
#include <vector>

namespace npuvae::tool {

/// Says which back end it uses. A command ends at a failed decode, so the decoder is a stream.
runtime::Decoder openDecoder(const DecodeArguments &arguments);

void logBackend(runtime::BackendKind used, const std::string &fallbackReason,
                runtime::BackendKind asked);

/// That of --latent-scale and --latent-shift, if either is given.
std::optional<meta::LatentScaling> givenScaling(const PictureArguments &arguments);

/// That of --range, or else the model's, or else -1..1.
PixelRange rangeOf(const PictureArguments &arguments, const meta::VaeConventions &conventions);

FloatArray readLatentFile(const std::filesystem::path &path, bool isScaled);

/// Falls short, and says so, if a value that went into the file is NaN or infinite.
ExitStatus judgeFiniteness(std::span<const float> values, std::string_view file);
/// The same where so many of the total are known to be.
ExitStatus judgeNonFinite(int64_t count, int64_t total, std::string_view file);

/// Gives the clip its files, and judges its values in the same way.
ExitStatus finishClip(ClipWriter &clip);

/// A decode's inputs and outputs, each in its port's own element type.
class DecodeBuffers {
public:
  /// The inputs are as readInputs gives them.
  DecodeBuffers(const meta::ModelInterface &interface, const std::vector<FloatArray> &inputs);
  DecodeBuffers(const DecodeBuffers &) = delete;
  DecodeBuffers &operator=(const DecodeBuffers &) = delete;

  void decode(runtime::Decoder &decoder, const Progress &progress) {
    decoder.decodeNamed(inputs_, outputs_, progress);
  }

  using Values = std::variant<std::vector<float>, std::vector<uint8_t>>;

  /// By index into the interface's outputs. State has no values here.
  const Values &output(size_t index) const { return outputValues_[index]; }
  std::vector<float> outputAsFloats(size_t index) const;

private:
  meta::ModelInterface interface_;
  std::vector<Values> inputValues_;
  std::vector<Values> outputValues_;
  /// These point into all of the above.
  std::vector<runtime::NamedInput> inputs_;
  std::vector<runtime::NamedOutput> outputs_;
};

/// The shapes of the ports that the caller passes, as in "1x4x8x8, 1x16 -> 1x3x64x64".
std::string describeShapes(const meta::ModelInterface &interface);

} // namespace npuvae::tool
