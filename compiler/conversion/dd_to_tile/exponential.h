#pragma once

#include "compiler/dialect/dd/dd.h"

namespace npuvae::tile {

/// Replaces the op by others that the cores have kernels for. Each of those rounds to BF16, so the
/// relative error is about 1% up to x = 1, and grows in proportion to x beyond.
void expandExponential(dd::ExpOp op);

} // namespace npuvae::tile
