#include "compiler/array/script_assembler.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include <bit>

namespace npuvae::array {
namespace {

using core::Opcode;

/// Receives the results that nobody reads.
constexpr int kDiscard = core::kRegisters - 1;

struct Operand {
  int64_t value;
  bool isRegister = false;

  bool is(int64_t constant) const { return !isRegister && value == constant; }
};

class Assembler {
public:
  explicit Assembler(const Walker &outside) : outside_(outside) {}

  llvm::FailureOr<std::vector<uint32_t>> run(ScriptOp script) {
    if (failed(assemble(*script.getBody())))
      return llvm::failure();
    emit(Opcode::Halt, kDiscard, {});
    if (mostRegisters_ > kDiscard)
      return script.emitOpError("needs ")
             << mostRegisters_ << " registers, but a script has " << kDiscard;

    using HeaderWords = std::array<uint32_t, sizeof(core::ScriptHeader) / 4>;
    const auto header = std::bit_cast<HeaderWords>(script.header());
    steps_.insert(steps_.begin(), header.begin(), header.end());
    if (4 * steps_.size() > core::kScriptBytes)
      return script.emitOpError("takes ")
             << 4 * steps_.size() << " bytes, but a core has room for " << core::kScriptBytes;
    return std::move(steps_);
  }

private:
  Operand operandOf(mlir::Value value) const {
    const auto found = operands_.find(value);
    return found == operands_.end() ? Operand{outside_[value]} : found->second;
  }

  int registerFor(mlir::Value value) {
    operands_[value] = {liveRegisters_, true};
    mostRegisters_ = std::max(mostRegisters_, liveRegisters_ + 1);
    return liveRegisters_++;
  }

  int resultRegister(mlir::Value value) {
    return value.use_empty() ? kDiscard : registerFor(value);
  }

  void emit(Opcode opcode, int result, llvm::ArrayRef<Operand> operands) {
    uint32_t registerOperands = 0;
    for (const auto [index, operand] : llvm::enumerate(operands))
      registerOperands |= uint32_t{operand.isRegister} << index;
    steps_.push_back(core::StepHeader::of(opcode, result, operands.size(), registerOperands).bits);
    for (const Operand &operand : operands)
      steps_.push_back(static_cast<uint32_t>(operand.value));
  }

  /// Registers are handed out like a stack: those of a block are free again after it.
  llvm::LogicalResult assemble(mlir::Block &block) {
    const int outer = liveRegisters_;
    for (mlir::Operation &op : block)
      if (failed(assemble(&op)))
        return llvm::failure();
    liveRegisters_ = outer;
    return llvm::success();
  }

  llvm::LogicalResult assemble(mlir::Operation *op) {
    if (const std::optional<Arithmetic> arithmetic = Arithmetic::of(op)) {
      compute(*arithmetic, op->getResult(0));
      return llvm::success();
    }
    if (auto loop = llvm::dyn_cast<mlir::scf::ForOp>(op))
      return repeat(loop);
    if (auto branch = llvm::dyn_cast<mlir::scf::IfOp>(op); branch && !branch.elseBlock())
      return ifPositive(operandOf(branch.getCondition()), *branch.thenBlock());

    if (auto constant = llvm::dyn_cast<mlir::arith::ConstantIndexOp>(op)) {
      operands_[constant] = {constant.value()};
    } else if (auto take = llvm::dyn_cast<TakeOp>(op)) {
      emit(Opcode::Take, resultRegister(take), {{static_cast<int>(take.getFifo())}});
    } else if (auto give = llvm::dyn_cast<GiveOp>(op)) {
      emit(Opcode::Give, kDiscard, {{static_cast<int>(give.getFifo())}});
    } else if (auto call = llvm::dyn_cast<KernelOp>(op)) {
      const auto arguments =
          llvm::map_to_vector(call.getArguments(), [&](mlir::Value v) { return operandOf(v); });
      emit(findKernel(call.getKernel())->opcode, resultRegister(call), arguments);
    } else if (!llvm::isa<mlir::scf::YieldOp>(op)) {
      return op->emitOpError("cannot run in a script");
    }
    return llvm::success();
  }

  void compute(const Arithmetic &arithmetic, mlir::Value result) {
    const Operand a = operandOf(arithmetic.a);
    const Operand b = operandOf(arithmetic.b);
    const bool adds = arithmetic.opcode == Opcode::Add;
    const auto folded =
        a.isRegister || b.isRegister ? std::nullopt : arithmetic.apply(a.value, b.value);
    if (folded)
      operands_[result] = {*folded};
    else if ((adds || arithmetic.opcode == Opcode::Subtract) && b.is(0))
      operands_[result] = a;
    else if (adds && a.is(0))
      operands_[result] = b;
    else if (!result.use_empty())
      emit(arithmetic.opcode, registerFor(result), {a, b});
  }

  llvm::LogicalResult ifPositive(Operand condition, mlir::Block &block) {
    if (!condition.isRegister)
      return condition.value > 0 ? assemble(block) : llvm::success();
    emit(Opcode::SkipUnlessPositive, kDiscard, {condition, {0}});
    const size_t target = steps_.size() - 1;
    const llvm::LogicalResult result = assemble(block);
    steps_[target] = steps_.size();
    return result;
  }

  llvm::LogicalResult repeat(mlir::scf::ForOp loop) {
    const Operand count = operandOf(loop.getUpperBound());
    if (!operandOf(loop.getLowerBound()).is(0) || !operandOf(loop.getStep()).is(1) ||
        count.isRegister || loop.getNumResults() != 0)
      return loop.emitOpError("must count from 0 to a constant in a script, and carry no values");
    if (count.value <= 1) {
      operands_[loop.getInductionVar()] = {0};
      return ifPositive(count, *loop.getBody());
    }
    const int counter = registerFor(loop.getInductionVar());
    emit(Opcode::Add, counter, {});
    const auto first = static_cast<int64_t>(steps_.size());
    const llvm::LogicalResult result = assemble(*loop.getBody());
    emit(Opcode::Repeat, counter, {count, {first}});
    --liveRegisters_;
    return result;
  }

  const Walker &outside_;
  llvm::DenseMap<mlir::Value, Operand> operands_;
  std::vector<uint32_t> steps_;
  int liveRegisters_ = 0;
  int mostRegisters_ = 0;
};

} // namespace

llvm::FailureOr<std::vector<uint32_t>> assembleScript(ScriptOp script, const Walker &outside) {
  return Assembler(outside).run(script);
}

} // namespace npuvae::array
