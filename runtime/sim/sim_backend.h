#pragma once

#include "meta/device_program.h"
#include "ops/op_list.h"
#include "runtime/backend.h"

#include <memory>

namespace npuvae::runtime {

/// Executes the program's instruction bytes on a simulated array, once per image of the batch.
/// The shapes are [batch, pixels..., channels]. Zero threads means all.
std::unique_ptr<Backend> makeSimBackend(meta::DeviceProgram program, const ops::Shape &inputShape,
                                        const ops::Shape &outputShape, int threads);

} // namespace npuvae::runtime
