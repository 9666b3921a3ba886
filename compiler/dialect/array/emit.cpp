#include "compiler/dialect/array/emit.h"

#include "compiler/dialect/array/choose_kernel_sets.h"
#include "compiler/dialect/array/layer_map_builder.h"
#include "compiler/dialect/array/script_assembler.h"
#include "compiler/support/diagnostics.h"
#include "device/kernel_sets.h"
#include "device/overlay.h"
#include "device/timing.h"
#include "device/transaction.h"

#include <llvm/ADT/TypeSwitch.h>

#include <cstring>

namespace npuvae::array {
namespace {

using device::Channel;
using device::Tile;

/// The driver kills a run after 2 s. This leaves room for a lower clock and a wrong estimate.
constexpr double kMaxRunCycles = 0.4 * timing::kCyclesPerSecond;
/// A job cannot be split, so a longer one has a run to itself, up to this.
constexpr double kMaxJobCycles = 0.8 * timing::kCyclesPerSecond;

int64_t offsetOf(BufferOp buffer) {
  return buffer.getOffsetAttr().getInt();
}

class Emitter {
public:
  llvm::FailureOr<device::DeviceProgram> run(ProgramOp program) {
    std::optional<std::vector<core::KernelSet>> chosen = chooseKernelSets(program);
    if (!chosen)
      return llvm::failure();
    setOfEachJob_ = std::move(*chosen);
    result_.overlay = overlay::identity();
    for (const HostLayoutAttr input : program.getInputs().getLayouts())
      result_.inputs.push_back(input.layout());
    for (const HostLayoutAttr output : program.getOutputs().getLayouts())
      result_.outputs.push_back(output.layout());
    if (failed(walk(*program.getBody())))
      return llvm::failure();
    endRun();
    result_.layerMap = layers_.take();
    return std::move(result_);
  }

private:
  llvm::LogicalResult walk(mlir::Block &block) {
    return walker_.walk(block, [&](mlir::Operation *op) -> llvm::LogicalResult {
      if (auto job = llvm::dyn_cast<JobOp>(op))
        return encodeJob(job);
      if (auto script = llvm::dyn_cast<ScriptOp>(op))
        return encodeScript(script);
      llvm::TypeSwitch<mlir::Operation *>(op)
          .Case<BufferOp, SetLockOp, AwaitLockOp, DescriptorOp, PushOp, AwaitOp, ResetOp>(
              [&](auto known) { encode(known); });
      return llvm::success();
    });
  }

  void endRun() {
    finishedBytes_ += stream_.sizeInBytes();
    result_.streams.push_back(std::exchange(stream_, {}).finish());
    result_.kernelSets.emplace_back(nameOf(runSet_));
    runCycles_ = 0;
  }

  llvm::LogicalResult encodeJob(JobOp job) {
    const auto cycles = static_cast<double>(job.getCycles());
    if (cycles > kMaxJobCycles)
      return job.emitError("this layer alone would take about ")
             << std::lround(timing::toMilliseconds(cycles))
             << " ms, too near the driver's watchdog of 2 s";
    const core::KernelSet set = setOfEachJob_[jobsSoFar_];
    const bool switches = jobsSoFar_++ > 0 && set != runSet_;
    if (switches || (runCycles_ > 0 && runCycles_ + cycles > kMaxRunCycles))
      endRun();
    runSet_ = set;
    runCycles_ += cycles;
    layers_.add(job, std::ssize(result_.streams), stream_.sizeInBytes());
    if (failed(walk(*job.getBody())))
      return llvm::failure();
    if (finishedBytes_ + stream_.sizeInBytes() > device::kInstructionHeapBytes)
      return job.emitError("the instructions outgrow the driver's heap of ")
             << (device::kInstructionHeapBytes >> 20) << " MiB";
    return llvm::success();
  }

  llvm::LogicalResult encodeScript(ScriptOp script) {
    const std::optional<std::vector<uint32_t>> words = assembleScript(script, walker_);
    if (!words)
      return llvm::failure();
    stream_.append(
        device::BlockWrite{walker_.tileOf(script).address(core::kScriptAddress), *words});
    return llvm::success();
  }

  void encode(BufferOp buffer) {
    const int64_t end = offsetOf(buffer) + static_cast<int64_t>(buffer.getBytes());
    if (buffer.getArgument() == Argument::Scratch)
      result_.scratchBytes = std::max(result_.scratchBytes, end);
    if (buffer.getArgument() != Argument::Weights)
      return;
    result_.weights.resize(std::max(std::ssize(result_.weights), end));
    if (auto data = llvm::cast_if_present<mlir::DenseResourceElementsAttr>(buffer.getDataAttr()))
      std::memcpy(&result_.weights[offsetOf(buffer)], data.getData().data(), data.getData().size());
  }

  void encode(SetLockOp op) {
    stream_.append(device::Write{walker_.tileOf(op).lockRegister(op.getLock()), op.getValue()});
  }

  void encode(AwaitLockOp op) {
    stream_.append(device::MaskPoll{walker_.tileOf(op).lockRegister(op.getLock()), op.getValue(),
                                    device::kMaxLockValue});
  }

  void encode(DescriptorOp op) {
    const Tile tile = walker_.tileOf(op);
    const uint32_t address = tile.descriptorRegister(walker_[op.getId()]);
    const device::DescriptorWords words = device::encode(walker_.descriptorOf(op), tile.kind());
    stream_.append(
        device::BlockWrite{address, {words.begin(), words.begin() + tile.spec().descriptorWords}});
    if (!op.getBuffer())
      return;
    auto buffer = op.getBuffer().getDefiningOp<BufferOp>();
    stream_.append(device::PatchAddress{
        address + 4, static_cast<uint32_t>(buffer.getArgument()),
        static_cast<uint32_t>(offsetOf(buffer) + walker_[op.getByteOffset()])});
  }

  void encode(PushOp op) {
    const device::Task task{static_cast<int>(walker_[op.getDescriptor()]),
                            static_cast<int>(op.getRuns()), op.getToken()};
    stream_.append(device::Write{walker_.channelOf(op).queueRegister(), task.encode()});
  }

  void encode(AwaitOp op) { stream_.append(device::AwaitToken{walker_.channelOf(op)}); }

  // Masked, as AMD's driver does it, so that the register's other fields survive.
  void encode(ResetOp op) {
    for (const uint32_t level : {device::kChannelResetBit, 0U})
      stream_.append(device::MaskWrite{walker_.channelOf(op).controlRegister(), level,
                                       device::kChannelResetBit});
  }

  Walker walker_;
  LayerMapBuilder layers_;
  device::DeviceProgram result_{};
  device::TransactionWriter stream_;
  int64_t finishedBytes_ = 0;
  std::vector<core::KernelSet> setOfEachJob_;
  size_t jobsSoFar_ = 0;
  core::KernelSet runSet_{};
  double runCycles_ = 0;
};

} // namespace

llvm::FailureOr<device::DeviceProgram> emit(ProgramOp program) {
  return Emitter().run(program);
}

} // namespace npuvae::array
