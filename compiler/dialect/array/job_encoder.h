#pragma once

#include "compiler/dialect/array/argument_binder.h"
#include "compiler/dialect/array/walker.h"
#include "device/transaction.h"

namespace npuvae::array {

/// A job's instructions, before it is known which run takes it.
struct EncodedJob {
  struct SetUp {
    device::Instruction instruction;
  };
  struct Lull {
    double cycles;
  };
  /// An address patch that has no argument yet.
  struct Patch {
    uint32_t address;
    HostByte start;
  };

  JobOp op;
  std::vector<std::variant<device::Instruction, SetUp, Lull, Patch>> items;
  /// In a stream they take no more than this.
  int64_t bytes = 0;
};

/// Encodes a program's jobs, in their order.
class JobEncoder {
public:
  /// The walker has reached each job that it is given.
  explicit JobEncoder(Walker &walker) : walker_(walker) {}

  llvm::FailureOr<EncodedJob> encode(JobOp job);

private:
  llvm::LogicalResult walk(mlir::Block &block);
  void add(device::Instruction instruction);

  llvm::LogicalResult encodeOp(SetUpOp op);
  llvm::LogicalResult encodeOp(ScriptOp op);
  void encodeOp(LullOp op);
  void encodeOp(SetLockOp op);
  void encodeOp(AwaitLockOp op);
  void encodeOp(DescriptorOp op);
  void encodeOp(PushOp op);
  void encodeOp(AwaitOp op);
  void encodeOp(ResetOp op);

  Walker &walker_;
  EncodedJob job_;
  bool isSettingUp_ = false;
  /// By the tile's index. A core's scripts take turns at the two ends of their room.
  std::array<bool, device::kColumns * device::kRows> lastScriptIsNear_{};
};

} // namespace npuvae::array
