// Every hardware constant of the cycle model and of the compiler's cost model, with its source.
// They are other people's reports from silicon, readings of AMD's manuals, or marked as assumed.
#pragma once

#include <algorithm>
#include <cmath>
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

/// Assumed: a DMA's switch to its next descriptor and lock, and a shim's first access to DRAM.
constexpr double kDescriptorCycles = 20;
constexpr double kDramLatencyCycles = fromMicroseconds(0.5);

/// How many bytes' worth of the port's time each byte takes, in runs that lie `stride` apart.
/// Runs 4 KB apart reach 15 GB/s up to 256 bytes and 31 GB/s at 512 (artlite), as if each burst
/// of 256 bytes or more held the port for 1 KB. Bursts that touch are at the full rate. Assumed:
/// between those strides the penalty grows geometrically, beyond them it stays, and a ragged run
/// pays for one more line of 64 bytes.
inline double portLoad(int64_t run, int64_t stride) {
  constexpr int64_t kLine = 64;
  constexpr int64_t kBurst = 256;
  constexpr int64_t kReportedStride = 4096;
  const int64_t touched = run % kLine == 0 && stride % kLine == 0 ? run : run + kLine;
  const double held = std::sqrt(static_cast<double>(kBurst * std::min(stride, kReportedStride)));
  return std::max(static_cast<double>(touched) / static_cast<double>(run),
                  held / static_cast<double>(std::max(run, kBurst)));
}

// The firmware, per instruction (artlite). Long block writes cost 1.5 us per KiB.
constexpr double kWriteCycles = fromMicroseconds(0.08);
/// A masked write reads the register first.
constexpr double kMaskWriteCycles = 2 * kWriteCycles;
constexpr double kPushCycles = fromMicroseconds(0.15);
constexpr double kWaitCycles = fromMicroseconds(0.3);
constexpr double kBlockWriteCyclesPerByte = fromMicroseconds(1.5) / 1024;

/// Starting one run takes 80 to 90 us (Xilinx/mlir-air, kernel registry).
constexpr double kDispatchCycles = fromMicroseconds(90);

/// A run on another xclbin than the last takes 2.7 ms longer (atassis/xdna-engine) or 4.9 ms
/// (artlite).
constexpr double kOverlaySwitchCycles = fromMicroseconds(4000);

// A core issues two loads, a store, a move, a scalar and a vector operation in each cycle
// (AMD AM027). The vector operation is a matrix product or 32 to 64 BF16 lanes (artlite); 32 are
// counted. With what is assumed below, our SiLU takes 1.0 cycles per element, and artlite reports
// 0.8 for its own.
constexpr double kLoadCycles = 0.5;
/// Assumed: the share of the less busy units' work that the compiler fails to overlap.
constexpr double kUnpackedShare = 0.25;
/// A block stream's seek refills its FIFO. Peano's schedule of AMD's BFP16 convolution has at most
/// two such loads (Xilinx/llvm-aie, conv2d_bfp16_kernel_red.ll).
constexpr int64_t kLoadsPerSeek = 2;
/// `estimate_size.py --cycles` gives about 60 cycles around the matrix loop. The sums' loads and
/// stores are charged 6 of them, and its two streams share the rest.
constexpr double kStreamOpeningCycles = 28;
/// In a loop that is not pipelined, a round waits for its loads, and a move or a product for the
/// rest of its 2 or 6 cycles (Xilinx/llvm-aie, the AIE2P schedule). Assumed: none of them overlap.
constexpr double kLoadLatencyCycles = 7;
constexpr double kMoveWaitCycles = 1;
constexpr double kArithmeticWaitCycles = 5;
/// A loop that the hardware does not count ends each round with a comparison and a jump. Assumed:
/// the jump's five delay slots stay empty.
constexpr double kJumpCycles = 6;
/// Assumed: the call of an emulated fp32 product, whose nine partial products are added in turn.
constexpr double kFloatMultiplyCycles = 100;
/// Assumed: five dependent shuffles and sums, and one of the scalar unit's float instructions with
/// the moves around it.
constexpr double kReductionCycles = 20;
constexpr double kScalarFloatCycles = 30;

// The steps of a script: the paths through `overlay/size/estimate_size.py --cycles`, less the block
// that only jumps back, which a compiler removes.
constexpr double kKernelStepCycles = 37;
constexpr double kArithmeticStepCycles = 43;
constexpr double kGiveCycles = 51;
constexpr double kTakeCycles = 61;
// Assumed, by reading the core program: a kernel's start and return with its pipeline's filling, a
// division, and the scalar kernel `visible`.
constexpr double kKernelCallCycles = 30;
constexpr double kDivideCycles = 40;
constexpr double kVisibleCycles = 150;

constexpr int64_t kMacsPerProduct = 512;

/// Cycles per 8x8x8 product at which 32 cores together reach a given TFLOP/s.
constexpr double cyclesPerProductAt(double teraflops) {
  return 32 * 2 * kMacsPerProduct * kCyclesPerSecond / (teraflops * 1e12);
}

/// The best tuned BF16 x BFP16 GEMM from the open compiler (arXiv 2511.16041), and the best 3x3
/// convolution (mistrjirka/pytorch-XDNA2).
constexpr double kTunedGemmTeraflops = 24.6;
constexpr double kBestConvolutionTeraflops = 17.6;

} // namespace npuvae::timing
