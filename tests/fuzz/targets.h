// Each parser, fed arbitrary bytes. An Error is a good answer; a crash, a hang, a huge allocation
// or any other exception is a finding.
#pragma once

#include "compiler/import/model_source.h"

#include <string_view>

namespace npuvae::fuzz {

/// `target` is onnx, meta, bundle, stream, latent, tuning, picture, checkpoint or cache.
void feed(std::string_view target, std::string_view bytes);

void importModel(const importer::ModelSource &source, compiler::PictureSize size);

} // namespace npuvae::fuzz
