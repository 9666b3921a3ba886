#pragma once

#include "device/device_program.h"
#include "ops/op_list.h"
#include "runtime/image_backend.h"

#include <memory>

namespace npuvae::runtime {

/// Executes the program's instruction bytes on a simulated array, once per image of the batch.
/// The shapes are [batch, pixels..., channels]. Zero threads means all.
std::unique_ptr<ImageBackend> makeSimBackend(device::DeviceProgram program,
                                             const std::vector<Shape> &inputShapes,
                                             const std::vector<Shape> &outputShapes, int threads,
                                             const KeptState &state = {});

} // namespace npuvae::runtime
