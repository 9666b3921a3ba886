// A latent in a safetensors file, as ComfyUI's .latent files are.
#pragma once

#include "support/float_array.h"

namespace npuvae {

struct SafetensorsLatent {
  FloatArray array;
  /// ComfyUI's first files hold the latent times Stable Diffusion's scale, and later ones do not.
  bool isEarlyComfyUi;
};

bool isSafetensors(std::string_view file);

/// Takes the tensor named latent_tensor, or else the only one.
SafetensorsLatent parseSafetensors(std::string_view file);

} // namespace npuvae
