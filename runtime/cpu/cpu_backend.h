#pragma once

#include "ops/op_list.h"
#include "runtime/backend.h"

#include <memory>

namespace npuvae::runtime {

/// Runs a valid op list on the host, in the NPU's number formats. Zero threads means all.
std::unique_ptr<Backend> makeCpuBackend(const ops::OpList &list, int threads);

} // namespace npuvae::runtime
