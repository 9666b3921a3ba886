// State inside the back ends, against a caller who carries the same tensors from decode to decode.
#include "compiler/driver/compile.h"
#include "ops/interpreter.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/state.h"
#include "runtime/decoder.h"
#include "runtime/sim/sim_backend.h"
#include "tests/meta/fixtures.h"
#include "tests/xrt/pretend_npu.h"

#include <cstring>

namespace npuvae::runtime {
namespace {

using ops::TensorId;
using test::throwsError;
using Values = std::vector<float>;

/// Makes each Affine a plain copy, which is how an op list gives an input as an output.
ops::OpList withCopies(ops::OpList list) {
  for (const ops::Op &op : list.ops)
    for (size_t constant = 0; constant < 2 && std::holds_alternative<ops::Affine>(op.params);
         ++constant) {
      std::vector<std::byte> &data = list.tensors[op.constants[constant]].data;
      const Values values(data.size() / sizeof(float), constant == 0 ? 1 : 0);
      std::memcpy(data.data(), values.data(), data.size());
    }
  return list;
}

/// Input 0 and output 0 are the caller's. Each other output is an older input, or a layer's result
/// from before or after the last reader of its own input.
ops::OpList randomStep(const Shape &shape, size_t states, uint32_t seed) {
  std::mt19937 random(seed);
  test::OpListBuilder builder(shape, seed);
  std::vector<TensorId> inputs = {builder.input()}, results;
  for (size_t state = 0; state < states; ++state)
    inputs.push_back(builder.addInput(shape));
  TensorId x = builder.input(), early = builder.add(x, x);
  for (size_t state = 1; state <= states; ++state) {
    const TensorId sum = builder.add(x, inputs[state]);
    results.push_back(builder.conv(builder.convert(sum), shape[3], 3));
    x = builder.unary(ops::Pointwise{ops::PointwiseKind::Relu}, results.back());
  }
  std::ranges::shuffle(results, random);
  for (TensorId &result : results)
    if (random() % 2 == 0)
      result = builder.affine(inputs[random() % inputs.size()]);
    else if (random() % 2 == 0)
      result = std::exchange(early, result);
  results.insert(results.begin(), builder.add(x, early));
  return withCopies(builder.finishWith(results));
}

class State : public test::InFolder, public testing::WithParamInterface<BackendKind> {
protected:
  static constexpr size_t kStates = 5;

  void SetUp() override {
    if (GetParam() == BackendKind::Xrt)
      test::pretendNpu(folder);
  }

  static std::string nameOf(size_t port) { return std::to_string(port); }

  void compile(uint32_t seed) {
    compiled = compiler::compileOpList(randomStep(shape, kStates, seed));
    for (size_t port = 0; port <= kStates; ++port)
      compiled.interface.inputs[port].name = compiled.interface.outputs[port].name = nameOf(port);
  }

  Decoder open(bool hasState, bool isStream = false, std::optional<BackendKind> backend = {}) {
    meta::ModelInterface interface = compiled.interface;
    for (size_t port = 1; hasState && port <= kStates; ++port)
      interface.state.push_back({port, port});
    meta::writeBundle(folder / "bundle", {interface, compiled.opList, compiled.deviceProgram, ""});
    return Decoder(folder / "bundle",
                   {.backend = backend.value_or(GetParam()), .threads = 2, .isStream = isStream});
  }

  Values latent(uint32_t step) const {
    return reference::widen(shape, test::randomBf16(shape, step)).values;
  }

  Values step(Decoder &decoder, uint32_t number, const Progress &progress = {}) const {
    Values picture(elementCount(shape));
    decoder.decode(latent(number), picture, progress);
    return picture;
  }

  /// The pictures of a decoder that knows of no state.
  std::vector<Values> carryByHand(Decoder &decoder, uint32_t steps) const {
    std::vector<Values> old(kStates + 1, Values(elementCount(shape))), fresh = old, pictures;
    for (uint32_t number = 0; number < steps; ++number) {
      old[0] = latent(number);
      std::vector<NamedInput> inputs;
      std::vector<NamedOutput> outputs;
      for (size_t port = 0; port <= kStates; ++port) {
        inputs.push_back({decoder.interface().inputs[port].name, old[port]});
        outputs.push_back({decoder.interface().outputs[port].name, fresh[port]});
      }
      decoder.decodeNamed(inputs, outputs);
      pictures.push_back(fresh[0]);
      std::swap(old, fresh);
    }
    return pictures;
  }

  /// The channels fill neither a vector nor a plane.
  Shape shape = {1, 3, 5, 40};
  compiler::CompiledModel compiled;
};

TEST_P(State, EqualsCarryingItByHand) {
  for (uint32_t seed = 0; seed < (GetParam() == BackendKind::Cpu ? 12 : 1); ++seed) {
    compile(seed);
    Decoder plain = open(/*hasState=*/false);
    const std::vector<Values> expected = carryByHand(plain, 4);
    for (const bool isStream : {false, true}) {
      Decoder decoder = open(/*hasState=*/true, isStream);
      for (const uint32_t number : {0, 1, 2, 3})
        ASSERT_EQ(step(decoder, number), expected[number]) << seed << ' ' << isStream;
      decoder.resetState();
      ASSERT_EQ(step(decoder, 0), expected[0]);
    }
  }
}

TEST_P(State, GoesOnInAnotherDecoder) {
  for (const int64_t batch : {1, 2}) {
    shape[0] = batch;
    compile(1);
    Decoder plain = open(/*hasState=*/false), stream = open(true, true), last = open(true);
    const std::vector<Values> expected = carryByHand(plain, 4);
    carryByHand(plain, 2);
    plain.handStateTo(stream);
    EXPECT_EQ(step(stream, 2), expected[2]);
    stream.handStateTo(last);
    EXPECT_EQ(step(last, 3), expected[3]);
    EXPECT_THAT([&] { stream.handStateTo(last); }, throwsError("only after a decode"));
    EXPECT_EQ(step(stream, 0), expected[0]);
  }
}

TEST_P(State, OutlastsAFailureUnlessItIsAStreams) {
  compile(2);
  Decoder plain = open(/*hasState=*/false), keeper = open(true), stream = open(true, true);
  const std::vector<Values> expected = carryByHand(plain, 2);
  const auto cancel = [](double fraction) {
    if (fraction > 0.6)
      throw Error("enough");
  };
  Values huge(elementCount(shape), 3e38F), picture = huge;
  for (Decoder *decoder : {&keeper, &stream}) {
    step(*decoder, 0);
    EXPECT_THAT(
        [&] {
          decoder->decode(huge, picture);
          if (decoder == &stream)
            stream.requireFiniteState();
        },
        throwsError("no longer finite"));
  }
  EXPECT_THAT([&] { step(keeper, 5, cancel); }, throwsError("enough"));
  EXPECT_EQ(step(keeper, 1), expected[1]);
  stream.resetState();
  EXPECT_THAT([&] { step(stream, 0, cancel); }, throwsError("enough"));
  EXPECT_THAT([&] { step(stream, 1); }, throwsError("state was lost"));
  stream.resetState();
  EXPECT_EQ(step(stream, 0), expected[0]);
}

// A convolution's window makes a grid grow, and a split input is laid out otherwise than an output.
TEST(ArrayState, SwapsPlacesWhereItCanAndIsCopiedElsewhere) {
  const Shape shape = {1, 9, 70, 24};
  test::OpListBuilder builder(shape, 1);
  const TensorId plain = builder.addInput(shape), split = builder.addInput(shape, true);
  const TensorId sum =
      builder.add(builder.conv(builder.convert(plain), 24, 5),
                  builder.conv(builder.unary(ops::Convert{}, split, test::kToSplitBfp16), 24, 1));
  const TensorId y = builder.add(sum, builder.input());
  const ops::OpList list = builder.finishWith({y, builder.affine(y), builder.affine(sum)});
  const device::DeviceProgram program =
      compiler::compileOpList(list).deviceProgram.value_or(device::DeviceProgram{});
  const std::vector<Shape> shapes(3, shape);
  const auto kept = makeSimBackend(program, shapes, shapes, 1, {{{1, 1}, {2, 2}}});
  const auto byHand = makeSimBackend(program, shapes, shapes, 1);

  const std::vector<Bf16> x = test::randomBf16(shape, 1);
  std::vector<Bf16> inputs = x, outputs(3 * x.size()), actual(x.size());
  inputs.resize(4 * x.size());
  for (int step = 0; step < 3; ++step) {
    byHand->decode(inputs, outputs, {});
    std::copy(outputs.begin() + std::ssize(x), outputs.end(), inputs.begin() + std::ssize(x));
    kept->decodePorts(std::vector<std::span<const Bf16>>{x, {}, {}},
                      std::vector<std::span<Bf16>>{actual, {}, {}}, {});
    EXPECT_TRUE(std::ranges::equal(actual, std::span(outputs).first(x.size()))) << step;
    const std::array written = {kept->output(1).buffer, kept->output(2).buffer};
    kept->advanceState();
    EXPECT_EQ(kept->input(1).buffer, written[0]);
    EXPECT_NE(kept->input(2).buffer, written[1]);
  }
}

INSTANTIATE_TEST_SUITE_P(, State,
                         testing::Values(BackendKind::Cpu, BackendKind::Sim, BackendKind::Xrt),
                         [](const auto &info) { return std::string(nameOf(info.param)); });

// Each layer reads two older frames and a new one, and keeps the newer two.
TEST(CpuState, AStreamHoldsItOnceAndShiftsItWithoutArithmetic) {
  constexpr size_t kLayers = 12;
  const Shape shape = {1, 128, 128, 32};
  test::OpListBuilder builder(shape, 1);
  std::vector<TensorId> outputs = {builder.input()};
  KeptState state{.isStream = true};
  for (size_t layer = 0; layer < kLayers; ++layer) {
    const TensorId older = builder.addInput(shape), newer = builder.addInput(shape);
    const TensorId frame = builder.unary(ops::Pointwise{ops::PointwiseKind::Relu}, outputs[0]);
    outputs[0] = builder.add(builder.add(older, newer), frame);
    outputs.insert(outputs.end(), {newer, frame});
  }
  for (size_t port = 1; port < outputs.size(); ++port) {
    state.pairs.push_back({port, port});
    if (port % 2 == 1)
      outputs[port] = builder.affine(outputs[port]);
  }
  const ops::OpList list = withCopies(builder.finishWith(outputs));
  cpu::Plan plan = cpu::makePlan(list);
  const size_t stages = plan.stages.size();
  cpu::keepState(plan, list, state);
  EXPECT_LE(cpu::layOutMemory(plan).bytes / (elementCount(shape) * sizeof(Bf16)), 2 * kLayers + 3);
  EXPECT_EQ(plan.stages.size(), stages - kLayers + state.pairs.size());
}

TEST(CpuState, ANewStateThatCanWaitForTheOldOnesEndIsNotCopied) {
  const Shape shape = {1, 4, 4, 16};
  test::OpListBuilder builder(shape, 1);
  const TensorId old = builder.addInput(shape);
  const TensorId fresh = builder.unary(ops::Pointwise{ops::PointwiseKind::Relu}, builder.input());
  const TensorId first = builder.conv(builder.convert(old), 16, 3);
  const TensorId second = builder.conv(builder.convert(first), 16, 3);
  const ops::OpList list = builder.finishWith({builder.add(second, fresh), fresh});
  cpu::Plan plan = cpu::makePlan(list);
  cpu::keepState(plan, list, {.pairs = {{1, 1}}, .isStream = true});
  EXPECT_EQ(plan.buffers[plan.outputs[1].buffer].overwrites, plan.inputs[1].buffer);
}

} // namespace
} // namespace npuvae::runtime
