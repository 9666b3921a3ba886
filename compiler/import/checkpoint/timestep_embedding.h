#pragma once

#include "compiler/import/checkpoint/layer_builder.h"

namespace npuvae::importer {

/// What a time embedder module of diffusers gives for one timestep: `count` numbers from its
/// sinusoids, a projection, a SiLU and another projection.
Floats embedTimestep(LayerBuilder &layers, const std::string &module, float timestep,
                     int64_t count);

} // namespace npuvae::importer
