// Measures the ways to compute a convolution on this processor, and finds them again on record.
#pragma once

#include "meta/tuning/conv_problem.h"
#include "meta/tuning/tuning_db.h"
#include "runtime/backend.h"
#include "runtime/cpu/conv_choice.h"

namespace npuvae::cpu {

/// Times a few decodes, since the first also pays for touching the memory.
double shortestMilliseconds(runtime::Backend &backend, std::span<const Bf16> input,
                            std::span<Bf16> output);

/// Times each algorithm that can compute the problem. Zero threads means all.
meta::TuningRecord tune(const meta::ConvProblem &problem, int threads);

/// What the database, if there is one, holds for the convolutions of a valid list, on this
/// processor and with these threads.
ConvChoices findTunedChoices(const ops::OpList &list, int threads, const meta::TuningDb *database);

} // namespace npuvae::cpu
