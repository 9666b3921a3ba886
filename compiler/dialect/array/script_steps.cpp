#include "compiler/dialect/array/script_steps.h"

#include "device/script_writer.h"

#include <llvm/ADT/STLExtras.h>

namespace npuvae::array {
namespace {

using core::Opcode;
using device::ScriptWriter;

class ScriptLayout {
public:
  explicit ScriptLayout(std::vector<ScriptStep> steps)
      : steps_(std::move(steps)), results_(steps_.size()) {
    countUses();
    foldOffsetsIntoTakes();
  }

  std::vector<uint32_t> words(const core::ScriptHeader &header) {
    write(0, steps_.size());
    writer_.add(Opcode::Halt);
    return writer_.words(header);
  }

private:
  struct Result {
    int uses = 0;
    int32_t step = 0;
    /// The steps that pass the result on, when it has more uses than its own step can name.
    llvm::SmallVector<int32_t> copies;
    llvm::SmallVector<int32_t> operands;
  };

  bool isUnused(size_t index) const {
    const Opcode opcode = steps_[index].opcode;
    return opcode >= Opcode::MultiplyAdd && opcode <= Opcode::Remainder &&
           results_[index].uses == 0;
  }

  void countUses() {
    for (size_t index = steps_.size(); index-- > 0;)
      for (const ScriptStep::Operand &operand : steps_[index].operands)
        if (operand.isResult && !isUnused(index))
          ++results_[operand.value].uses;
  }

  void foldOffsetsIntoTakes() {
    for (size_t index = 0; index < steps_.size(); ++index) {
      const auto &sum = steps_[index].operands;
      if (steps_[index].opcode != Opcode::MultiplyAdd || isUnused(index) || !sum[1].is(1) ||
          !sum[2].is(0))
        continue;
      const ScriptStep::Operand slot = sum[0];
      if (steps_[slot.value].opcode != Opcode::Take || results_[slot.value].uses != 1)
        continue;
      steps_[slot.value].operands[1].value += sum[3].value;
      results_[slot.value].uses = std::exchange(results_[index].uses, 0);
      for (ScriptStep &user : steps_)
        for (ScriptStep::Operand &operand : user.operands)
          if (operand.isResult && std::cmp_equal(operand.value, index))
            operand = slot;
    }
  }

  void write(size_t begin, size_t end) {
    for (size_t index = begin; index < end; index = std::max(index + 1, steps_[index].bodyEnd)) {
      const ScriptStep &step = steps_[index];
      if (step.opcode == Opcode::Repeat) {
        const int32_t first = writer_.end();
        // A Repeat spends one use on its own counter.
        addCopies(index, core::kMaxUses - 1);
        write(index + 1, step.bodyEnd);
        results_[index].step =
            writer_.repeatFrom(first, static_cast<int32_t>(step.operands[0].value));
      } else if (step.opcode == Opcode::SkipUnlessBelow) {
        const int32_t skip = add(step.opcode, {step.operands[0], {0}, step.operands[1]});
        write(index + 1, step.bodyEnd);
        writer_.set(ScriptWriter::operandOf(skip, 1), writer_.end());
      } else if (!isUnused(index)) {
        results_[index].step = add(step.opcode, step.operands);
        addCopies(index, core::kMaxUses);
      }
    }
    // Only this block could use its results.
    for (size_t index = begin; index < end; index = std::max(index + 1, steps_[index].bodyEnd))
      connect(index);
  }

  int32_t add(Opcode opcode, llvm::ArrayRef<ScriptStep::Operand> operands) {
    const int32_t step = writer_.add(opcode, std::vector<int32_t>(operands.size()));
    for (const auto [index, operand] : llvm::enumerate(operands)) {
      const int32_t address = ScriptWriter::operandOf(step, static_cast<int>(index));
      if (operand.isResult)
        results_[operand.value].operands.push_back(address);
      else
        writer_.set(address, static_cast<int32_t>(operand.value));
    }
    return step;
  }

  void addCopies(size_t index, int room) {
    for (; room < results_[index].uses; room += core::kMaxUses - 1)
      results_[index].copies.push_back(
          add(Opcode::MultiplyAdd, {ScriptStep::Operand::resultOf(index), {1}, {0}, {0}}));
  }

  /// The copies' own operands come first, so each is fed by a step before it.
  void connect(size_t index) {
    const Result &result = results_[index];
    int32_t source = result.step;
    const auto *copy = result.copies.begin();
    for (const int32_t operand : result.operands) {
      if (writer_.spareUses(source) == 0)
        source = *copy++;
      writer_.feed(source, operand);
    }
  }

  std::vector<ScriptStep> steps_;
  std::vector<Result> results_;
  ScriptWriter writer_;
};

} // namespace

std::vector<uint32_t> layOutScript(std::vector<ScriptStep> steps,
                                   const core::ScriptHeader &header) {
  return ScriptLayout(std::move(steps)).words(header);
}

} // namespace npuvae::array
