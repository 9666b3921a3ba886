#include "compiler/dialect/array/script_assembler.h"

#include "compiler/dialect/array/script_steps.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

namespace npuvae::array {
namespace {

using core::Opcode;
using Operand = ScriptStep::Operand;

/// A sum of steps' results, each with a factor, and a constant. It wraps as the core's do.
struct LinearSum {
  llvm::SmallVector<std::pair<Operand, uint32_t>, 2> terms;
  uint32_t constant = 0;

  static LinearSum of(const Operand &operand) {
    if (operand.isResult)
      return {{{operand, 1}}};
    return {{}, static_cast<uint32_t>(operand.value)};
  }

  /// This plus `other` times `factor`.
  LinearSum plus(const LinearSum &other, uint32_t factor) const {
    LinearSum sum{terms, constant + other.constant * factor};
    for (const auto &[result, itsFactor] : other.terms)
      if (itsFactor * factor != 0)
        sum.terms.emplace_back(result, itsFactor * factor);
    if (sum.terms.size() == 2 && sum.terms[0].second == 1)
      std::swap(sum.terms[0], sum.terms[1]);
    return sum;
  }

  bool fitsOneStep() const {
    return terms.size() < 2 || (terms.size() == 2 && terms[1].second == 1);
  }
};

class Assembler {
public:
  explicit Assembler(const Walker &outside) : outside_(outside) {}

  llvm::FailureOr<std::vector<uint32_t>> run(ScriptOp script) {
    if (failed(assemble(*script.getBody())))
      return llvm::failure();
    std::vector<uint32_t> words = layOutScript(std::move(steps_), script.header());
    if (4 * words.size() > core::kScriptBytes)
      return script.emitOpError("takes ")
             << 4 * words.size() << " bytes, but a core has room for " << core::kScriptBytes;
    return words;
  }

private:
  Operand operandOf(mlir::Value value) const {
    const auto found = operands_.find(value);
    return found == operands_.end() ? Operand{outside_[value]} : found->second;
  }

  Operand emit(Opcode opcode, llvm::ArrayRef<Operand> operands) {
    steps_.push_back({opcode, llvm::to_vector<4>(operands)});
    return Operand::resultOf(steps_.size() - 1);
  }

  llvm::LogicalResult assemble(mlir::Block &block) {
    for (mlir::Operation &op : block)
      if (failed(assemble(&op)))
        return llvm::failure();
    return llvm::success();
  }

  llvm::LogicalResult assemble(mlir::Operation *op) {
    if (const std::optional<Arithmetic> arithmetic = Arithmetic::of(op)) {
      operands_[op->getResult(0)] = compute(*arithmetic);
      return llvm::success();
    }
    if (auto loop = llvm::dyn_cast<mlir::scf::ForOp>(op))
      return repeat(loop);
    if (auto branch = llvm::dyn_cast<mlir::scf::IfOp>(op); branch && !branch.elseBlock())
      return choose(branch);

    if (auto constant = llvm::dyn_cast<mlir::arith::ConstantIndexOp>(op)) {
      operands_[constant] = {constant.value()};
    } else if (auto take = llvm::dyn_cast<TakeOp>(op)) {
      operands_[take] = emit(Opcode::Take, {{static_cast<int>(take.getFifo())}, {0}});
    } else if (auto give = llvm::dyn_cast<GiveOp>(op)) {
      emit(Opcode::Give, {{static_cast<int>(give.getFifo())}});
    } else if (auto call = llvm::dyn_cast<KernelOp>(op)) {
      const auto arguments =
          llvm::map_to_vector(call.getArguments(), [&](mlir::Value v) { return operandOf(v); });
      operands_[call] = emit(core::findKernel(call.getKernel())->opcode, arguments);
    } else if (!llvm::isa<mlir::scf::YieldOp>(op)) {
      return op->emitOpError("cannot run in a script");
    }
    return llvm::success();
  }

  Operand compute(const Arithmetic &arithmetic) {
    Operand a = operandOf(arithmetic.a);
    Operand b = operandOf(arithmetic.b);
    if (const auto folded =
            a.isResult || b.isResult ? std::nullopt : arithmetic.apply(a.value, b.value))
      return {*folded};
    switch (arithmetic.kind) {
    case Arithmetic::Add:
      return add(a, b, 1);
    case Arithmetic::Subtract:
      return add(a, b, -1);
    case Arithmetic::Times:
      if (b.isResult)
        std::swap(a, b);
      return b.isResult ? emit(Opcode::MultiplyAdd, {a, b, {0}, {0}}) : add({0}, a, b.value);
    case Arithmetic::Divide:
      return emit(Opcode::Divide, {a, b});
    case Arithmetic::Remainder:
      return emit(Opcode::Remainder, {a, b});
    }
    llvm_unreachable("unknown arithmetic");
  }

  /// a + b * factor. Where it can, it starts from what they were made of, to leave them unused.
  Operand add(const Operand &a, const Operand &b, uint32_t factor) {
    const auto partsOf = [&](const Operand &operand) {
      return operand.isResult ? sums_.lookup_or(operand.value, LinearSum::of(operand))
                              : LinearSum::of(operand);
    };
    if (a.is(0) && factor == 1)
      return b;
    if (b.is(0))
      return a;
    for (const LinearSum &left : {partsOf(a), LinearSum::of(a)})
      for (const LinearSum &right : {partsOf(b), LinearSum::of(b)})
        if (const LinearSum sum = left.plus(right, factor); sum.fitsOneStep())
          return emit(sum);
    llvm_unreachable("two whole operands fit one step");
  }

  Operand emit(const LinearSum &sum) {
    const Operand constant{static_cast<int32_t>(sum.constant)};
    if (sum.terms.empty())
      return constant;
    const auto [scaled, factor] = sum.terms[0];
    const Operand added = sum.terms.size() == 2 ? sum.terms[1].first : Operand{0};
    const Operand result = emit(Opcode::MultiplyAdd, {scaled, {factor}, added, constant});
    sums_[result.value] = sum;
    return result;
  }

  llvm::LogicalResult assembleAsBodyOf(const Operand &step, mlir::Block &block) {
    const llvm::LogicalResult result = assemble(block);
    steps_[step.value].bodyEnd = steps_.size();
    return result;
  }

  llvm::LogicalResult ifBelow(const Operand &value, const Operand &limit, mlir::Block &block) {
    if (value.isResult || limit.isResult)
      return assembleAsBodyOf(emit(Opcode::SkipUnlessBelow, {value, limit}), block);
    return value.value < limit.value ? assemble(block) : llvm::success();
  }

  llvm::LogicalResult choose(mlir::scf::IfOp branch) {
    mlir::Block &body = *branch.thenBlock();
    if (auto below = branch.getCondition().getDefiningOp<mlir::arith::CmpIOp>())
      return ifBelow(operandOf(below.getLhs()), operandOf(below.getRhs()), body);
    return ifBelow({0}, operandOf(branch.getCondition()), body);
  }

  llvm::LogicalResult repeat(mlir::scf::ForOp loop) {
    const Operand count = operandOf(loop.getUpperBound());
    if (!operandOf(loop.getLowerBound()).is(0) || !operandOf(loop.getStep()).is(1) ||
        count.isResult || loop.getNumResults() != 0)
      return loop.emitOpError("must count from 0 to a constant in a script, and carry no values");
    if (count.value <= 1) {
      operands_[loop.getInductionVar()] = {0};
      return ifBelow({0}, count, *loop.getBody());
    }
    const Operand counter = emit(Opcode::Repeat, {count});
    operands_[loop.getInductionVar()] = counter;
    return assembleAsBodyOf(counter, *loop.getBody());
  }

  const Walker &outside_;
  llvm::DenseMap<mlir::Value, Operand> operands_;
  /// By the step that computes them.
  llvm::DenseMap<int64_t, LinearSum> sums_;
  std::vector<ScriptStep> steps_;
};

} // namespace

llvm::FailureOr<std::vector<uint32_t>> assembleScript(ScriptOp script, const Walker &outside) {
  return Assembler(outside).run(script);
}

} // namespace npuvae::array
