// safetensors files: a latent, as in ComfyUI's .latent files, or the weights of a checkpoint.
#pragma once

#include "support/float_array.h"

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

namespace npuvae {

struct SafetensorsLatent {
  FloatArray array;
  /// ComfyUI's first files hold the latent times Stable Diffusion's scale, and later ones do not.
  bool isEarlyComfyUi;
};

bool isSafetensors(std::string_view file);

/// Takes the tensor named latent_tensor, or else the only one.
SafetensorsLatent parseSafetensors(std::string_view file);

/// Writes float32 as ComfyUI does today.
void writeSafetensorsLatent(const std::filesystem::path &path, const FloatArray &latent);

/// Where a tensor lies. A checkpoint may have many gigabytes, of which few are wanted.
struct TensorInFile {
  std::filesystem::path file;
  std::string dtype;
  Shape shape;
  int64_t firstByte;
  int64_t bytes;

  /// Throws unless it holds floating-point numbers of 16 bits or more.
  FloatArray read() const;
  /// The same values. Aligned F32 is not copied, but mapped from the file.
  std::shared_ptr<const float> view() const;
};

/// Reads the header alone. Throws unless the tensors lie inside the file, and apart.
std::map<std::string, TensorInFile> listSafetensors(const std::filesystem::path &path);

/// The text that the header's metadata holds under this key, if there is any.
std::optional<std::string> safetensorsMetadata(const std::filesystem::path &path,
                                               const std::string &key);

} // namespace npuvae
