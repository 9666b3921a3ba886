// What every back end owes the users of the library, tested through the public C++ API.
#include "compiler/driver/compile.h"
#include "ops/interpreter.h"
#include "tests/meta/fixtures.h"
#include "tests/runtime/allocation_meter.h"
#include "tests/runtime/status_matcher.h"
#include "tests/xrt/pretend_npu.h"

#include <npuvae/npuvae.hpp>

#include <cmath>
#include <future>

namespace npuvae {
namespace {

using test::failsWith;
using testing::Each;
using testing::ElementsAre;
using Values = std::vector<float>;

struct Subject {
  Backend backend;
  /// Readies the process for the back end, as by putting a test double in a device's place.
  void (*prepare)(const std::filesystem::path &folder) = [](const std::filesystem::path &) {};

  friend void PrintTo(const Subject &subject, std::ostream *out) { // NOLINT: GoogleTest's name
    *out << nameOf(subject.backend);
  }
};

const Subject kSubjects[] = {
    {Backend::Cpu},
    {Backend::Sim},
    {Backend::Xrt, [](const std::filesystem::path &folder) { test::pretendNpu(folder); }},
};

const Shape kLatentShape = {2, 24, 20, 4};
constexpr float kUnwritten = 12345;

/// A batch of two, through every kind of op that the Stable Diffusion decoder has.
ops::OpList makeModel() {
  test::OpListBuilder builder(kLatentShape, 1);
  ops::TensorId x = builder.conv(builder.convert(builder.input(), 12), 16, 3);
  x = builder.attentionBlock(builder.residualBlock(x, 16, 4), 4);
  return builder.finish(builder.conv(builder.convert(builder.upsample(x)), 3, 3));
}

Values makeLatent(uint32_t seed) {
  return reference::widen(kLatentShape, test::randomBf16(kLatentShape, seed)).values;
}

class Conformance : public test::InFolder, public testing::WithParamInterface<Subject> {
protected:
  void SetUp() override {
    GetParam().prepare(folder);
    writeBundleOf(model);
  }

  void writeBundleOf(const ops::OpList &list) const {
    const compiler::CompiledModel compiled = compiler::compileOpList(list);
    meta::writeBundle(
        bundle, {compiled.interface, list, compiled.deviceProgram, compiled.whyNoDeviceProgram});
  }

  Decoder open(int threads = 2) const { return Decoder(bundle, {GetParam().backend, threads}); }

  static Values blankPicture(const Decoder &decoder) {
    Values picture(decoder.output().elementCount, kUnwritten);
    return picture;
  }

  static Values decode(Decoder &decoder, const Values &values, const DecodeOptions &options = {}) {
    Values picture = blankPicture(decoder);
    decoder.decode(values, picture, options);
    return picture;
  }

  Values decodeAfresh(const Values &values, int threads = 2) const {
    Decoder decoder = open(threads);
    return decode(decoder, values);
  }

  const ops::OpList model = makeModel();
  const std::filesystem::path bundle = folder / "bundle";
  const Values latent = makeLatent(1);
};

TEST_P(Conformance, DescribesItself) {
  const Decoder decoder = open();
  EXPECT_EQ(decoder.backend(), GetParam().backend);
  EXPECT_EQ(decoder.input().shape, kLatentShape);
  EXPECT_THAT(decoder.output().shape, ElementsAre(2, 48, 40, 3));
  EXPECT_EQ(decoder.output().elementCount, 2 * 48 * 40 * 3);
  EXPECT_EQ(decoder.output().layout, Layout::ChannelsLast);
}

TEST_P(Conformance, AgreesWithTheReferenceInterpreter) {
  ThreadPool pool(1);
  const Values expected =
      reference::interpret(model, test::randomBf16(kLatentShape, 1), pool)[0].values;
  const Values actual = decodeAfresh(latent);
  ASSERT_EQ(actual.size(), expected.size());
  double signal = 0, noise = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    signal += std::pow(expected[i], 2);
    noise += std::pow(actual[i] - expected[i], 2);
  }
  // Each op may round otherwise than the reference does, by about 2^-8 of its tensor's size.
  EXPECT_LT(std::sqrt(noise / signal), 0x1p-8 * std::sqrt(model.ops.size()));
}

TEST_P(Conformance, ForgetsThePreviousLatent) {
  Decoder decoder = open();
  const Values first = decode(decoder, latent);
  EXPECT_NE(decode(decoder, makeLatent(2)), first);
  EXPECT_EQ(decode(decoder, latent), first);
}

TEST_P(Conformance, GivesTheSameBitsOnAnyNumberOfThreads) {
  EXPECT_EQ(decodeAfresh(latent, 1), decodeAfresh(latent, 3));
}

TEST_P(Conformance, NeedsNoFileOnceOpen) {
  const Values expected = decodeAfresh(latent);
  Decoder decoder = open();
  std::filesystem::remove_all(bundle);
  EXPECT_EQ(decode(decoder, latent), expected);
}

TEST_P(Conformance, AllocatesNothingLargeWhileDecoding) {
  // The smallest of the model's tensors, its latent in BF16, has 7680 bytes.
  constexpr size_t kLarge = 4096;
  std::unique_ptr<Decoder> decoder;
  ASSERT_GT(test::largestAllocationDuring([&] { decoder = std::make_unique<Decoder>(open()); }),
            kLarge);
  Values picture = blankPicture(*decoder);
  for (int repeat = 0; repeat < 2; ++repeat)
    EXPECT_LE(test::largestAllocationDuring([&] { decoder->decode(latent, picture); }), kLarge);
}

TEST_P(Conformance, AThousandDecodesDoNotGrowTheHeap) {
  test::OpListBuilder builder({1, 2, 2, 8}, 1);
  writeBundleOf(builder.finish(builder.conv(builder.convert(builder.input()), 8, 3)));
  Decoder decoder = open();
  const Values values(decoder.input().elementCount, 1);
  const auto heapAfter = [&](int decodes) {
    for (int count = 0; count < decodes; ++count)
      decode(decoder, values);
    return test::heapBytesInUse();
  };
  // The smallest leak, one block a decode, would be twice this.
  constexpr size_t kSlack = 16'000;
  const size_t warm = heapAfter(50);
  EXPECT_LT(heapAfter(1000), warm + kSlack);
}

TEST_P(Conformance, ReportsRisingProgressOnTheCallingThread) {
  Decoder decoder = open();
  std::vector<double> fractions;
  decode(decoder, latent, {.progress = [&, caller = std::this_thread::get_id()](double fraction) {
           EXPECT_EQ(std::this_thread::get_id(), caller);
           fractions.push_back(fraction);
         }});
  ASSERT_GT(fractions.size(), 2);
  EXPECT_EQ(fractions.front(), 0);
  EXPECT_EQ(fractions.back(), 1);
  EXPECT_EQ(std::ranges::adjacent_find(fractions, std::greater_equal()), fractions.end());
}

TEST_P(Conformance, StopsWhenAskedAndThenWorksAsBefore) {
  const Values expected = decodeAfresh(latent), other = makeLatent(2);
  Decoder decoder = open();
  // Before the first step, in it, and in the second image of the batch.
  for (const double stopFrom : {0.0, 1e-9, 0.5}) {
    SCOPED_TRACE(stopFrom);
    std::stop_source stop;
    const auto progress = [&](double fraction) {
      EXPECT_FALSE(stop.stop_requested());
      if (fraction >= stopFrom)
        stop.request_stop();
    };
    Values picture = blankPicture(decoder);
    const auto decodeUntilStopped = [&] {
      decoder.decode(other, picture, {progress, stop.get_token()});
    };
    EXPECT_THAT(decodeUntilStopped, failsWith(Status::Cancelled, "cancelled"));
    EXPECT_THAT(picture, Each(kUnwritten));
    EXPECT_EQ(decode(decoder, latent), expected);
  }
}

TEST_P(Conformance, RefusesBadBuffersAndThenWorksAsBefore) {
  Decoder decoder = open();
  Values picture = blankPicture(decoder), infinite = latent;
  infinite.back() = INFINITY;
  EXPECT_THAT([&] { decoder.decode(std::span(latent).first(5), picture); },
              failsWith(Status::InvalidArgument, "the latent has 5 values"));
  EXPECT_THAT([&] { decoder.decode(latent, std::span(picture).first(5)); },
              failsWith(Status::InvalidArgument, "the picture has 5 values"));
  EXPECT_THAT([&] { decoder.decode(infinite, picture); },
              failsWith(Status::InvalidArgument, "must be finite"));
  EXPECT_THAT(picture, Each(kUnwritten));
  EXPECT_EQ(decode(decoder, latent), decodeAfresh(latent));
}

TEST_P(Conformance, SeparateDecodersWorkFromSeparateThreads) {
  std::vector<std::future<Values>> pictures(3);
  for (uint32_t seed = 0; seed < pictures.size(); ++seed)
    pictures[seed] =
        std::async(std::launch::async, [this, seed] { return decodeAfresh(makeLatent(seed)); });
  for (const auto &picture : pictures)
    picture.wait();
  for (uint32_t seed = 0; seed < 3; ++seed)
    EXPECT_EQ(pictures[seed].get(), decodeAfresh(makeLatent(seed)));
}

/// Two inputs and two outputs besides the state, which adds up what it has seen. All is exact.
class NamedPorts : public Conformance {
protected:
  static constexpr size_t kCount = size_t{2} * 3 * 5 * 8;

  void SetUp() override {
    GetParam().prepare(folder);
    const Shape shape = {2, 3, 5, 8};
    test::OpListBuilder builder(shape, 1);
    const ops::TensorId before = builder.addInput(shape), bytes = builder.addInput(shape);
    const ops::TensorId sum = builder.add(builder.input(), before);
    const ops::TensorId shifted = builder.add(sum, bytes);
    const ops::TensorId positive = builder.unary(ops::Pointwise{ops::PointwiseKind::Relu}, sum);
    const ops::OpList list = builder.finishWith({shifted, sum, positive});

    const auto port = [&](const char *name) {
      return meta::Port::of(name, shape, meta::Layout::ChannelsFirst);
    };
    meta::ModelInterface interface{{port("x"), port("before"), port("bytes")},
                                   {port("shifted"), port("after"), port("positive")}};
    interface.inputs[2].elementType = interface.outputs[0].elementType = meta::ElementType::Uint8;
    interface.addState("before", "after");
    meta::writeBundle(bundle, {interface, list, compiler::compileOpList(list).deviceProgram, ""});
    for (size_t index = 0; index < kCount; ++index) {
      x[index] = static_cast<float>(index % 11) - 3;
      offsets[index] = index;
    }
  }

  void step(Decoder &decoder, const DecodeOptions &options = {}) {
    decoder.decodeNamed({{"bytes", offsets}, {"x", x}},
                        {{"positive", positives}, {"shifted", shifts}}, options);
  }

  void expectResultsAfter(float steps) const {
    for (size_t index = 0; index < kCount; ++index) {
      ASSERT_EQ(positives[index], std::max(steps * x[index], 0.0F)) << index;
      ASSERT_EQ(shifts[index],
                std::clamp(steps * x[index] + static_cast<float>(offsets[index]), 0.0F, 255.0F))
          << index;
    }
  }

  Values x = Values(kCount), positives = Values(kCount);
  std::vector<uint8_t> offsets = std::vector<uint8_t>(kCount),
                       shifts = std::vector<uint8_t>(kCount);
};

TEST_P(NamedPorts, ListsThePortsThatAreNotState) {
  using testing::Field;
  const Decoder decoder = open();
  EXPECT_THAT(decoder.inputs(),
              ElementsAre(Field(&PortInfo::name, "x"), Field(&PortInfo::name, "bytes")));
  EXPECT_THAT(decoder.outputs(),
              ElementsAre(Field(&PortInfo::name, "shifted"), Field(&PortInfo::name, "positive")));
  EXPECT_EQ(decoder.inputs()[0].elementType, ElementType::Float32);
  EXPECT_EQ(decoder.inputs()[1].elementType, ElementType::Uint8);
  EXPECT_THAT(decoder.outputs()[1].shape, ElementsAre(2, 8, 3, 5));
}

TEST_P(NamedPorts, StateStartsAsZerosAndLastsUntilItIsReset) {
  Decoder decoder = open();
  for (int steps = 1; steps <= 3; ++steps) {
    step(decoder);
    expectResultsAfter(static_cast<float>(steps));
  }
  decoder.resetState();
  decoder.decodeNamed({{"x", x}, {"bytes", offsets}}, {});
  step(decoder);
  expectResultsAfter(2);
}

TEST_P(NamedPorts, ACancelledDecodeLeavesTheStateAndTheOutputs) {
  Decoder decoder = open();
  step(decoder);
  for (const double stopFrom : {0.0, 1e-9, 0.5}) {
    std::stop_source stop;
    const auto progress = [&](double fraction) {
      if (fraction >= stopFrom)
        stop.request_stop();
    };
    EXPECT_THAT([&] { step(decoder, {progress, stop.get_token()}); },
                failsWith(Status::Cancelled, "cancelled"));
    expectResultsAfter(1);
  }
  step(decoder);
  expectResultsAfter(2);
}

TEST_P(NamedPorts, ARefusedDecodeLeavesTheStateAndTheOutputs) {
  Decoder decoder = open();
  step(decoder);
  const auto expectRefusal = [&](const std::vector<Input> &inputs, const Output &output,
                                 const char *reason) {
    EXPECT_THAT([&] { decoder.decodeNamed(inputs, {{"positive", positives}, output}); },
                failsWith(Status::InvalidArgument, reason));
  };
  const Values infinite(kCount, INFINITY), few(5);
  const Input bytes{"bytes", offsets};
  const Output shifted{"shifted", shifts};
  expectRefusal({bytes}, shifted, "the input 'x' is missing");
  expectRefusal({bytes, {"x", x}, {"x", x}}, shifted, "'x' is given twice");
  expectRefusal({bytes, {"z", x}}, shifted, "'z' does not exist; choose from 'x', 'bytes'");
  expectRefusal({bytes, {"x", x}, {"before", x}}, shifted, "'before' is state");
  expectRefusal({bytes, {"x", offsets}}, shifted, "holds float32, but its buffer holds uint8");
  expectRefusal({bytes, {"x", few}}, shifted, "the input 'x' has 5 values");
  expectRefusal({bytes, {"x", infinite}}, shifted, "value 0 of the input 'x' is inf");
  expectRefusal({bytes, {"x", x}}, {"after", positives}, "'after' is state");
  EXPECT_THAT([&] { decoder.decode(x, positives); },
              failsWith(Status::InvalidArgument, "pass them by name"));
  EXPECT_THAT([&] { step(decoder, {[&](double) { decoder.resetState(); }}); },
              failsWith(Status::Busy, "already decoding"));
  expectResultsAfter(1);
  step(decoder);
  expectResultsAfter(2);
}

INSTANTIATE_TEST_SUITE_P(, NamedPorts, testing::ValuesIn(kSubjects),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Conformance, testing::ValuesIn(kSubjects),
                         testing::PrintToStringParamName());

} // namespace
} // namespace npuvae
