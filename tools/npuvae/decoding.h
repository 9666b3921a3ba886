// The steps that `run` and `check` share.
#pragma once

#include "runtime/decoder.h"
#include "tools/npuvae/commands.h"

#include <filesystem>
#include <vector>

namespace npuvae::tool {

/// Says which back end it uses.
runtime::Decoder openDecoder(const DecodeArguments &arguments);

/// The file must have the port's shape, but may leave out a batch axis of 1. Applies the
/// latent's scale and shift.
std::vector<float> readLatent(const std::filesystem::path &path, const meta::Port &port,
                              const PictureArguments &arguments);

} // namespace npuvae::tool
