// The kernel calls that carry out a sweep's pointwise and binary steps.
#pragma once

#include "compiler/conversion/tile_to_array/script_builder.h"
#include "ops/pointwise.h"

namespace npuvae::lowering {

void applyPointwise(const ScriptBuilder &script, const ops::Pointwise &function,
                    const Index &piece);
void applyBinary(const ScriptBuilder &script, ops::Binary function, const Index &piece,
                 const Index &other);

} // namespace npuvae::lowering
