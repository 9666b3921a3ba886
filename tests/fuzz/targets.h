// Each parser, fed arbitrary bytes. An Error is a good answer; a crash, a hang, a huge allocation
// or any other exception is a finding.
#pragma once

#include <filesystem>
#include <string_view>

namespace npuvae::fuzz {

/// `target` is onnx, meta, bundle, stream, latent or tuning.
void feed(std::string_view target, std::string_view bytes);

void importOnnx(const std::filesystem::path &file);

} // namespace npuvae::fuzz
