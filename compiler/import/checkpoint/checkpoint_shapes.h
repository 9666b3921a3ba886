// What a request for shapes means for a checkpoint, which has none of its own.
#pragma once

#include "compiler/import/checkpoint/architecture.h"
#include "compiler/import/model_source.h"

namespace npuvae::importer {

/// That of a picture, or of a clip if one was asked for. A step always takes a clip. `name` is the
/// input's. Throws if the part or the step cannot take what is asked for.
Shape inputShapeFor(const ShapeRequest &request, const Architecture &architecture,
                    meta::VaePart part, meta::ClipStep step, std::string_view name);

} // namespace npuvae::importer
