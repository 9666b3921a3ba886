#pragma once

#include "ops/op_list.h"
#include "runtime/cpu/conv_choice.h"
#include "runtime/image_backend.h"

#include <memory>

namespace npuvae::runtime {

/// Runs a valid op list on the host, in the NPU's number formats. Zero threads means all.
std::unique_ptr<Backend> makeCpuBackend(const ops::OpList &list, int threads);

/// The same with tuned convolutions. Throws on a choice that is not legal.
std::unique_ptr<Backend> makeTunedCpuBackend(const ops::OpList &list, int threads,
                                             const cpu::ConvChoices &choices);

/// The same with a place in which this state lasts.
std::unique_ptr<ImageBackend> makeCpuBackendWithState(ops::OpList list, int threads,
                                                      const cpu::ConvChoices &choices,
                                                      const KeptState &state);

} // namespace npuvae::runtime
