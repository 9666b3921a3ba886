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

// The firmware takes 0.10 to 0.13 us an instruction overall, and more for a push or a wait. Long
// block writes cost 1.5 us per KiB (all artlite).
constexpr double kWriteCycles = fromMicroseconds(0.12);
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

// A core issues two loads, a store or a narrowing, a move, a scalar and a vector operation in each
// cycle (AMD AM027). The vector operation is a matrix product or 32 to 64 BF16 lanes (artlite); 32
// are counted.
constexpr double kLoadCycles = 0.5;
/// Assumed: the share of the less busy units' work that the compiler fails to overlap.
constexpr double kUnpackedShare = 0.25;
/// A block stream's seek refills its FIFO. Peano's schedule of AMD's BFP16 convolution has at most
/// two such loads (Xilinx/llvm-aie, conv2d_bfp16_kernel_red.ll).
constexpr int64_t kLoadsPerSeek = 2;
/// `estimate_size.py --cycles` gives about 60 cycles around the matrix loop. The sums' loads and
/// stores are charged 6 of them, and its two streams share the rest.
constexpr double kStreamOpeningCycles = 28;
/// Latencies (Xilinx/llvm-aie, the AIE2P schedule). A move or a narrowing takes 2 cycles, and so
/// does a product or a sum that feeds another. Their result leaves the accumulators 4 cycles later.
/// Assumed: in one round of a loop, only the loads overlap.
constexpr double kLoadLatencyCycles = 7;
constexpr double kOperationLatencyCycles = 2;
constexpr double kResultLatencyCycles = 4;
/// With `__restrict` pointers, a loop's rounds start 5 cycles apart where they took 23. A loop that
/// kept five vector constants in registers was not pipelined (both artlite).
constexpr double kPipelinedShare = 5.0 / 23;
constexpr int kMostHeldVectors = 4;
/// A matrix loop whose operands lie in one bank is stalled for 16 to 32% of its time (artlite).
constexpr double kMatrixStallShare = 0.32;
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

/// The best tuned BF16 x BFP16 GEMM, which needed AMD's closed compiler (arXiv 2511.16041), and the
/// best 3x3 convolution from the open one (mistrjirka/pytorch-XDNA2).
constexpr double kTunedGemmTeraflops = 24.6;
constexpr double kBestConvolutionTeraflops = 17.6;

/// What is taken for granted about the code that Peano makes of the kernels.
struct Assumptions {
  /// The matrix kernel is never faster than this many TFLOP/s over the whole array.
  double matrixTeraflops = kTunedGemmTeraflops;
  /// Whether a vector loop is pipelined if it has a form that is reported to be.
  bool pipelinesVectorLoops = true;
};

constexpr Assumptions kPessimistic = {kBestConvolutionTeraflops, false};

} // namespace npuvae::timing
