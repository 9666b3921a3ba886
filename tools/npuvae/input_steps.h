// What `--input` gives a model: the inputs of one decode, or clips that take several.
#pragma once

#include "compiler/driver/compile.h"
#include "meta/bundle/vae_conventions.h"
#include "tools/common/clip_reader.h"
#include "tools/npuvae/commands.h"

#include <map>

namespace npuvae::tool {

enum class IfAbsent : uint8_t { Refuse, UseNoise };

/// [batch, channels, frames, height, width], if the port has that shape or is one such frame.
std::optional<Shape> clipShapeOf(const meta::Port &port);

/// A file must have its port's shape, but may leave out a batch axis of 1. Where the model has
/// state, it may also hold several times the port's frames, which then take a step each. The
/// latent's scaling applies to the first input that is not state.
class InputSteps {
public:
  InputSteps(const meta::ModelInterface &interface, const meta::VaeConventions &conventions,
             const std::vector<std::string> &files, const PictureArguments &arguments,
             IfAbsent ifAbsent);

  int64_t count() const { return count_; }

  /// By index into the interface's inputs. Those that the caller does not pass have no values.
  std::vector<FloatArray> read(int64_t step) const;

private:
  struct Clip {
    ClipReader frames;
    std::string file;
    std::optional<meta::LatentScaling> scaling;
  };

  void open(size_t input, const std::string &file, PixelRange range,
            const std::optional<meta::LatentScaling> &scaling);
  void addClip(size_t input, Clip clip);

  const meta::ModelInterface &interface_;
  /// These are the same in every step.
  std::vector<FloatArray> fixed_;
  std::map<size_t, Clip> clips_;
  int64_t count_ = 1;
};

/// Each of the model's inputs for its first decode, with zeros for state.
std::vector<FloatArray> readInputs(const meta::ModelInterface &interface,
                                   const meta::VaeConventions &conventions,
                                   const std::vector<std::string> &files,
                                   const PictureArguments &arguments, IfAbsent ifAbsent);

} // namespace npuvae::tool
