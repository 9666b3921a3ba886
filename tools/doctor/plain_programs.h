// Programs that are written without the compiler, so that each uses as little as it can.
#pragma once

#include "device/kernel_table.h"
#include "tools/doctor/ladder.h"

namespace npuvae::tool {

/// Each column takes a piece into its memtile and sends it back.
Rung makeDmaRung();
/// Each core copies its column's piece.
Rung makeCopyRung();
/// Each core encodes its column's piece as BFP16.
Rung makeConvertRung();
/// Each core runs the kernel's trial on its column's data.
Rung makeKernelRung(core::KernelSet set, const core::KernelInfo &kernel);
/// The same for the set's interpreter.
Rung makeScriptRung(core::KernelSet set);

/// A run in which one column's cores call a kernel over and over. It touches neither the input nor
/// the output.
struct KernelLoop {
  std::vector<std::byte> stream;
  std::vector<std::byte> weights;
  int64_t scratchBytes;
};

KernelLoop makeKernelLoop(core::Opcode kernel, int32_t calls);

} // namespace npuvae::tool
