// The check that back ends are held to must pass the interpreter and catch slight faults.
#include "tests/support/backend_check.h"

#include "tests/support/op_list_builder.h"

#include <algorithm>

namespace npuvae::test {
namespace {

/// The reference interpreter, with each result passed through `finish`.
class InterpreterBackend : public runtime::Backend {
public:
  InterpreterBackend(ops::OpList list, Bf16 (*finish)(float))
      : list_(std::move(list)), finish_(finish) {}

  void decode(std::span<const Bf16> input, std::span<Bf16> output, const Progress &) override {
    ThreadPool pool(1);
    std::ranges::transform(reference::interpret(list_, input, pool)[0].values, output.begin(),
                           finish_);
  }

private:
  ops::OpList list_;
  Bf16 (*finish_)(float);
};

BackendFactory interpreter(Bf16 (*finish)(float)) {
  return
      [=](const ops::OpList &list) { return std::make_unique<InterpreterBackend>(list, finish); };
}

Bf16 oneUlpOff(float value) {
  return {static_cast<uint16_t>(Bf16::from(value).bits ^ 1U)};
}
Bf16 fivePercentOff(float value) {
  return Bf16::from(1.05F * value);
}

class BackendCheck : public testing::TestWithParam<std::string> {};

TEST_P(BackendCheck, PassesTheInterpreterAndCatchesASlightFault) {
  const OpCase opCase = makeOpCase(GetParam(), 1);
  EXPECT_TRUE(matchesReference(interpreter(Bf16::from), opCase));
  EXPECT_FALSE(matchesReference(interpreter(opCase.isChain ? fivePercentOff : oneUlpOff), opCase));
}

INSTANTIATE_TEST_SUITE_P(, BackendCheck, testing::ValuesIn(opCaseKinds()),
                         [](const auto &kind) { return kind.param; });

TEST(BackendCheckTolerance, AllowsTheStatedUlps) {
  OpListBuilder builder({1, 10, 10}, 1);
  const OpCase opCase{
      builder.finish(builder.unary(ops::Pointwise{ops::PointwiseKind::Tanh}, builder.input())),
      randomBf16({1, 10, 10}, 2)};
  EXPECT_FALSE(matchesReference(interpreter(oneUlpOff), opCase, {.siluUlps = 2}));
  EXPECT_TRUE(matchesReference(interpreter(oneUlpOff), opCase, {.tanhUlps = 2}));
}

} // namespace
} // namespace npuvae::test
