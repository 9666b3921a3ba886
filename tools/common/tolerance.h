// How far an NPU's results may lie from the simulator's. Its fp32 sums differ in their last places,
// and now and then that moves a rounded result by one step.
#pragma once

namespace npuvae::tool {

/// Rounding in another order costs far less; one wrong core of the 32 costs far more.
constexpr double kLeastSnrDb = 35;
/// As a share of the values' RMS. A few lost values hardly move the SNR, but are far above this.
constexpr double kLargestErrorInRms = 0.25;

} // namespace npuvae::tool
