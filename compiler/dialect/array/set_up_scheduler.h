// The firmware takes about as long to set the array up as a small layer takes to run, and has
// nothing to do while a layer's last tiles pass. So set-up moves into the lulls of earlier phases.
#pragma once

#include "device/transaction.h"

#include <llvm/ADT/DenseMap.h>

#include <array>
#include <vector>

namespace npuvae::array {

/// Orders the instructions of one run, which it is given in the program's order. Cut before any
/// job, they are still a whole run: what has moved ahead of the cut starts nothing.
class SetUpScheduler {
public:
  /// This stays where it is.
  void append(device::Instruction instruction);
  /// This is from an array.set_up. It may move, or be left out if its registers hold it already.
  void setUp(const device::Instruction &instruction);
  void lull(double cycles);
  void startJob();

  struct Stream {
    std::vector<std::byte> bytes;
    /// The first byte of each job.
    std::vector<int64_t> jobStarts;
  };

  Stream finish() const;

private:
  /// Lulls are numbered from 0.
  using LullNumber = size_t;

  struct Lull {
    /// It lies before this one of the instructions that stay.
    size_t position;
    double freeCycles;
    std::vector<device::Instruction> instructions;
  };

  void setUp(const device::Write &write);
  void setUp(const device::BlockWrite &write);
  void setUpScript(const device::BlockWrite &write);
  /// Notes that this phase uses the register, and gives the first lull in which no earlier one
  /// does.
  LullNumber claim(uint32_t address);
  /// Gives where it went, which is the number of lulls if it stays.
  LullNumber place(device::Instruction instruction, LullNumber earliest);
  LullNumber firstLullInSight() const;
  void releaseClaims();

  std::vector<device::Instruction> staying_;
  std::vector<Lull> lulls_;
  std::vector<size_t> jobPositions_;

  llvm::DenseMap<uint32_t, LullNumber> freeFrom_;
  std::vector<uint32_t> claimed_;
  /// For each tile, the latest lull that has a descriptor or a lock of this phase.
  std::array<LullNumber, device::kColumns * device::kRows> readyFrom_{};
  /// A core's descriptors do not change as they run.
  llvm::DenseMap<uint32_t, std::vector<uint32_t>> coreDescriptors_;
};

} // namespace npuvae::array
