// Every hardware constant of the cycle model and of the compiler's cost model, with its source.
// All are other people's reports from silicon, or readings of AMD's manuals.
#pragma once

#include <algorithm>
#include <cstdint>

namespace npuvae::timing {

/// The highest power level (amd/xdna-driver, npu4_regs.c).
constexpr double kCyclesPerSecond = 1.8e9;

constexpr double fromMicroseconds(double microseconds) {
  return microseconds * kCyclesPerSecond / 1e6;
}

constexpr double toMilliseconds(double cycles) {
  return cycles * 1e3 / kCyclesPerSecond;
}

constexpr double fromGigabytesPerSecond(double rate) {
  return rate * 1e9 / kCyclesPerSecond;
}

/// A stream or DMA channel on the array (AMD AM027, chapter 2).
constexpr double kStreamBytesPerCycle = 8;

// DRAM through one shim channel, all of them one way, and both ways (artlite-project/artlite).
constexpr double kShimBytesPerCycle = fromGigabytesPerSecond(13.8);
constexpr double kDramOneWayBytesPerCycle = fromGigabytesPerSecond(57);
constexpr double kDramBothWaysBytesPerCycle = fromGigabytesPerSecond(76);

/// Runs 4 KB apart reach 15 GB/s at 256 bytes and 31 GB/s at 512 (artlite): each run then takes
/// the port for as long as this many bytes would at the full rate.
constexpr double kShortRunBytes = 256.0 * 57 / 15;

// The firmware, per instruction (artlite). Long block writes cost 1.5 us per KiB.
constexpr double kWriteCycles = fromMicroseconds(0.08);
constexpr double kPushCycles = fromMicroseconds(0.15);
constexpr double kWaitCycles = fromMicroseconds(0.3);
constexpr double kBlockWriteCyclesPerByte = fromMicroseconds(1.5) / 1024;

/// Starting one run takes 80 to 90 us (Xilinx/mlir-air, kernel registry).
constexpr double kDispatchCycles = fromMicroseconds(90);

/// Cycles per 8x8x8 product at which 32 cores together reach a given TFLOP/s.
constexpr double cyclesPerProductAt(double teraflops) {
  return 32 * 2 * 512 * kCyclesPerSecond / (teraflops * 1e12);
}

/// The best tuned BF16 x BFP16 GEMM from the open compiler (arXiv 2511.16041), and the best 3x3
/// convolution (mistrjirka/pytorch-XDNA2).
constexpr double kTunedGemmTeraflops = 24.6;
constexpr double kBestConvolutionTeraflops = 17.6;

} // namespace npuvae::timing
