// How long counted work takes on a core.
#pragma once

#include "device/timing.h"
#include "npu_kernels/host/work.h"

namespace npuvae::core {

/// What a kernel does outside its loops. The matrix loop counts as part of that.
double cyclesOf(const Work &work);

/// A loop is pipelined only if it has the form for that, and holds few enough vectors.
double cyclesOf(const Loop &loop, const timing::Assumptions &assumptions);

} // namespace npuvae::core
