#include "compiler/dialect/array/job_encoder.h"

#include "compiler/dialect/array/script_assembler.h"
#include "device/script_place.h"

#include <llvm/ADT/TypeSwitch.h>

namespace npuvae::array {

llvm::FailureOr<EncodedJob> JobEncoder::encode(JobOp job) {
  job_ = {job};
  if (failed(walk(*job.getBody())))
    return llvm::failure();
  return std::move(job_);
}

llvm::LogicalResult JobEncoder::walk(mlir::Block &block) {
  return walker_.walk(block, [&](mlir::Operation *op) -> llvm::LogicalResult {
    return llvm::TypeSwitch<mlir::Operation *, llvm::LogicalResult>(op)
        .Case<DescriptorOp, PushOp, AwaitOp, SetLockOp, AwaitLockOp, ResetOp, LullOp>(
            [&](auto known) {
              encodeOp(known);
              return llvm::success();
            })
        .Case<SetUpOp, ScriptOp>([&](auto known) { return encodeOp(known); });
  });
}

void JobEncoder::add(device::Instruction instruction) {
  job_.bytes += device::sizeInBytes(instruction);
  if (isSettingUp_)
    job_.items.emplace_back(EncodedJob::SetUp{std::move(instruction)});
  else
    job_.items.emplace_back(std::move(instruction));
}

llvm::LogicalResult JobEncoder::encodeOp(SetUpOp op) {
  isSettingUp_ = true;
  const llvm::LogicalResult result = walk(*op.getBody());
  isSettingUp_ = false;
  return result;
}

llvm::LogicalResult JobEncoder::encodeOp(ScriptOp op) {
  const std::optional<std::vector<uint32_t>> words = assembleScript(op, walker_);
  if (!words)
    return llvm::failure();
  const device::Tile tile = walker_.tileOf(op);
  bool &isNear = lastScriptIsNear_[tile.index()];
  const auto far = isNear ? device::placeFar(*words) : std::nullopt;
  isNear = !far;
  const auto [entry, restAddress, rest] = far ? *far : device::placeNear(*words);
  if (!rest.empty())
    add(device::BlockWrite{tile.address(restAddress), rest});
  add(device::BlockWrite{tile.address(core::kScriptAddress), entry});
  return llvm::success();
}

void JobEncoder::encodeOp(LullOp op) {
  job_.items.emplace_back(EncodedJob::Lull{static_cast<double>(op.getCycles())});
}

void JobEncoder::encodeOp(SetLockOp op) {
  add(device::Write{walker_.tileOf(op).lockRegister(op.getLock()), op.getValue()});
}

void JobEncoder::encodeOp(AwaitLockOp op) {
  add(device::waitForLock(walker_.tileOf(op), op.getLock(), op.getValue()));
}

void JobEncoder::encodeOp(DescriptorOp op) {
  const device::Tile tile = walker_.tileOf(op);
  const uint32_t address = tile.descriptorRegister(walker_[op.getId()]);
  const device::DescriptorWords words = device::encode(walker_.descriptorOf(op), tile.kind());
  add(device::BlockWrite{address, {words.begin(), words.begin() + tile.spec().descriptorWords}});
  if (!op.getBuffer())
    return;
  auto buffer = op.getBuffer().getDefiningOp<BufferOp>();
  job_.bytes += device::sizeInBytes(device::PatchAddress{});
  job_.items.emplace_back(
      EncodedJob::Patch{address + 4,
                        {static_cast<overlay::Argument>(buffer.getArgument()),
                         buffer.getOffsetAttr().getInt() + walker_[op.getByteOffset()]}});
}

void JobEncoder::encodeOp(PushOp op) {
  const device::Task task{static_cast<int>(walker_[op.getDescriptor()]),
                          static_cast<int>(op.getRuns()), op.getToken()};
  add(device::Write{walker_.channelOf(op).queueRegister(), task.encode()});
}

void JobEncoder::encodeOp(AwaitOp op) {
  add(device::AwaitToken{walker_.channelOf(op)});
}

void JobEncoder::encodeOp(ResetOp op) {
  for (const device::Write &write : device::resetOf(walker_.channelOf(op)))
    add(write);
}

} // namespace npuvae::array
