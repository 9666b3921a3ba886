// Random scripts, assembled and run by the core program, against the same loops run in C++.
#include "compiler/dialect/array/script_assembler.h"

#include "device/script_place.h"
#include "device/script_writer.h"
#include "npu_kernels/core_program.h"
#include "tests/npu_kernels/core_test.h"
#include "tests/support/throws_error.h"

#include <fmt/format.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Parser/Parser.h>

#include <functional>
#include <random>

namespace npuvae::test {
namespace {

constexpr core::Ring kTakenRing{8192, 256, 3};

/// A script that shows values by passing them to `fill`, as MLIR text and as a function.
class RandomScript {
public:
  explicit RandomScript(unsigned seed) : random_(seed), run_(block({}, 0)) {}

  const std::string &text() const { return text_; }

  std::vector<int32_t> shown() {
    run_();
    return shown_;
  }

private:
  using Action = std::function<void()>;
  /// The numbers of the values that a block can use.
  using Scope = std::vector<size_t>;

  int below(size_t limit) { return static_cast<int>(random_() % limit); }

  size_t define(const std::string &op, int64_t value = 0) {
    text_ += fmt::format("%v{} = {}\n", values_.size(), op);
    values_.push_back(value);
    return values_.size() - 1;
  }

  size_t constant(int value) {
    return define(fmt::format("arith.constant {} : index", value), value);
  }

  size_t operand(const Scope &scope) {
    return scope.empty() || below(4) == 0 ? constant(below(7) - 2) : scope[below(scope.size())];
  }

  template <typename Function>
  Action arithmetic(Scope &scope, const char *name, size_t a, size_t b, Function function) {
    scope.push_back(define(fmt::format("arith.{} %v{}, %v{} : index", name, a, b)));
    return [=, this, result = scope.back()] { values_[result] = function(values_[a], values_[b]); };
  }

  Action loop(Scope scope, int depth) {
    const size_t zero = constant(0), one = constant(1), count = constant(below(4));
    const size_t counter = values_.size();
    values_.push_back(0);
    scope.push_back(counter);
    text_ += fmt::format("scf.for %v{} = %v{} to %v{} step %v{} {{\n", counter, zero, count, one);
    const Action body = block(scope, depth + 1);
    text_ += "}\n";
    return [=, this] {
      for (values_[counter] = 0; values_[counter] < values_[count]; ++values_[counter])
        body();
    };
  }

  Action branch(const Scope &scope, size_t a, size_t b, int depth) {
    const size_t isLess = define(fmt::format("arith.cmpi slt, %v{}, %v{} : index", a, b));
    text_ += fmt::format("scf.if %v{} {{\n", isLess);
    const Action body = block(scope, depth + 1);
    text_ += "}\n";
    return [=, this] { values_[a] < values_[b] ? body() : void(); };
  }

  Action take(Scope &scope) {
    const size_t slot = define("array.take weights");
    const Action offset = arithmetic(scope, "addi", slot, constant(below(99)), std::plus());
    if (below(2) == 0)
      scope.push_back(slot);
    return [=, this] {
      values_[slot] = kTakenRing.address + taken_++ % kTakenRing.slots * kTakenRing.slotBytes;
      offset();
    };
  }

  Action show(size_t value) {
    define(fmt::format("array.kernel \"fill\"(%v{0}, %v{0}, %v{0})", value));
    return [=, this] { shown_.insert(shown_.end(), 3, static_cast<int32_t>(values_[value])); };
  }

  Action statement(Scope &scope, int depth) {
    const size_t a = operand(scope), b = operand(scope);
    switch (below(depth < 3 ? 8 : 5)) {
    case 0:
      return arithmetic(scope, "addi", a, b, std::plus());
    case 1:
      return arithmetic(scope, "subi", a, b, std::minus());
    case 2:
      return arithmetic(scope, "muli", a, constant(below(9) - 3), std::multiplies());
    case 3:
      return take(scope);
    case 4:
      return show(a);
    case 5:
      return branch(scope, a, b, depth);
    default:
      return loop(scope, depth);
    }
  }

  Action block(Scope scope, int depth) {
    std::vector<Action> actions;
    for (int count = 4 - depth / 2; count > 0; --count)
      actions.push_back(statement(scope, depth));
    actions.push_back(show(operand(scope)));
    return [actions] { std::ranges::for_each(actions, &Action::operator()); };
  }

  std::mt19937 random_;
  std::string text_;
  std::vector<int64_t> values_;
  std::vector<int32_t> shown_;
  int taken_ = 0;
  Action run_;
};

class AssembledScript : public CoreTest {
protected:
  AssembledScript() {
    context_.loadDialect<array::ArrayDialect, mlir::arith::ArithDialect, mlir::scf::SCFDialect>();
  }

  /// No words if the script is refused.
  std::vector<uint32_t> assemble(const std::string &body) {
    const auto module = mlir::parseSourceString<mlir::ModuleOp>(
        fmt::format(
            "%c = arith.constant 0 : index\n"
            "array.script (%c, %c) weights <address = {}, slotBytes = {}, slots = {}> {{\n{}}}",
            kTakenRing.address, kTakenRing.slotBytes, kTakenRing.slots, body),
        mlir::ParserConfig(&context_, /*verifyAfterParse=*/false));
    return array::assembleScript(*module.get().getOps<array::ScriptOp>().begin(), {})
        .value_or(std::vector<uint32_t>());
  }

  std::vector<int32_t> shownBy(const std::vector<uint32_t> &words) {
    std::ranges::copy(words, pointerTo<uint32_t>(core::kScriptAddress));
    lock(core::kScriptLock) = core::kScriptReady;
    core::CoreProgram program;
    std::vector<int32_t> shown;
    for (program.step(); program.runsScript();) {
      lock(coreLock(core::Fifo::Weights)) = 1;
      if (const core::Step &step = program.peek(); step.header.opcode == core::Opcode::Fill) {
        shown.insert(shown.end(), step.operands, step.operands + 3);
        program.skip();
      } else {
        program.step();
      }
    }
    return shown;
  }

  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
};

TEST_F(AssembledScript, ComputesWhatItsSourceSays) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    RandomScript script(seed);
    const auto words = assemble(script.text());
    ASSERT_FALSE(words.empty()) << script.text();
    ASSERT_EQ(shownBy(words), script.shown()) << script.text();
  }
}

TEST_F(AssembledScript, ComputesTheSameAtTheFarEndOfItsRoom) {
  int moved = 0;
  for (unsigned seed = 0; seed < 50; ++seed) {
    RandomScript script(seed);
    const auto far = device::placeFar(assemble(script.text()));
    if (!far)
      continue;
    ++moved;
    std::ranges::copy(far->rest, pointerTo<uint32_t>(far->restAddress));
    ASSERT_EQ(shownBy(far->entry), script.shown()) << script.text();
  }
  EXPECT_GT(moved, 40);
  EXPECT_FALSE(device::placeFar(std::vector<uint32_t>(core::kScriptBytes / 4 - 4)));
}

TEST_F(AssembledScript, SpendsNoStepOnWhatAnotherCanDo) {
  const auto words = assemble(R"(
    %four = arith.constant 4 : index
    %slot = array.take weights
    %part = arith.addi %slot, %four : index
    %scaled = arith.muli %part, %four : index
    %sum = arith.subi %scaled, %four : index
    %unused = arith.divui %sum, %four : index
    %0 = array.kernel "fill"(%sum, %four, %four)
    %next = array.take weights
    %nextPart = arith.addi %next, %four : index
    %1 = array.kernel "fill"(%nextPart, %four, %four))");
  ASSERT_FALSE(words.empty());
  EXPECT_THAT(shownBy(words), testing::ElementsAre((8192 + 4) * 4 - 4, 4, 4, 8192 + 256 + 4, 4, 4));
  // The header, two takes, one sum, two kernels and the halt.
  EXPECT_EQ(words.size(), 10 + 2 * 4 + 6 + 2 * 5 + 2);
}

TEST(ScriptWriter, RefusesAFourthUse) {
  device::ScriptWriter script;
  const int32_t take = script.add(core::Opcode::Take, {0, 0});
  const int32_t user = script.add(core::Opcode::MultiplyAdd, {0, 0, 0, 0});
  const auto feed = [&](int index) {
    script.feed(take, device::ScriptWriter::operandOf(user, index));
  };
  for (const int index : {0, 1, 2})
    feed(index);
  EXPECT_THAT([&] { feed(3); }, throwsError("at most 3 uses"));
}

} // namespace
} // namespace npuvae::test
