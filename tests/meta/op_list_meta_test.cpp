#include "meta/dd/op_list_meta.h"
#include "ops/interpreter.h"
#include "tests/meta/fixtures.h"
#include "tests/support/op_cases.h"

#include <set>

namespace npuvae::meta {
namespace {

using test::throwsError;
using testing::ElementsAre;

std::vector<float> decode(const ops::OpList &list, std::span<const Bf16> input) {
  ThreadPool pool(1);
  return reference::interpret(list, input, pool)[0].values;
}

class OpListMeta : public test::InFolder {
protected:
  /// Through the files and back.
  DdMeta save(const ops::OpList &list) {
    const MetaFiles files = toDdMeta(list);
    writeFile(folder / kMetaFile, asBytes(formatDdMeta(files.meta)));
    writePieces(folder / kConstantsFile, files.constants);
    DdMeta meta = readDdMeta(folder / kMetaFile);
    EXPECT_TRUE(meta == files.meta);
    return meta;
  }

  /// Spoils the decoder's first GroupNorm, and expects the error to name it and the cause.
  void expectRefusal(const std::function<void(Subgraph &, OpEntry &)> &spoil,
                     const std::string &cause) {
    DdMeta meta = save(test::smallDecoder().opList);
    OpEntry &norm = *std::ranges::find(meta[1].ops, "GroupNorm_noqdq", &OpEntry::type);
    spoil(meta[1], norm);
    EXPECT_THAT([&] { toOpList(meta, folder); },
                testing::AllOf(throwsError(cause), throwsError(norm.name)));
  }
};

TEST_F(OpListMeta, EveryKindOfOpComputesTheSameAfterARoundTrip) {
  for (const std::string &kind : test::opCaseKinds()) {
    const test::OpCase opCase = test::makeOpCase(kind, 3);
    const ops::OpList list = toOpList(save(opCase.list), folder);
    EXPECT_TRUE(decode(list, opCase.input) == decode(opCase.list, opCase.input)) << kind;
  }
}

TEST_F(OpListMeta, ALeadingPointwiseConvolutionStandsApart) {
  const DdMeta meta = save(test::smallDecoder().opList);
  EXPECT_THAT(meta, ElementsAre(testing::Field(&Subgraph::name, "post_quant_conv"),
                                testing::Field(&Subgraph::name, "decoder")));
  EXPECT_THAT(meta[0].ops, ElementsAre(testing::Field(&OpEntry::type, "BF16_to_BFP16"),
                                       testing::Field(&OpEntry::type, "Conv1x1_noqdq")));
  EXPECT_EQ(meta[0].tensorsIn("out"), meta[1].tensorsIn("in"));
}

TEST_F(OpListMeta, APointwiseConvolutionWithAShortCutAroundItStays) {
  test::OpListBuilder builder({1, 2, 2, 8}, 1);
  const ops::TensorId conv = builder.conv(builder.convert(builder.input()), 8, 1);
  EXPECT_EQ(save(builder.finish(builder.add(conv, builder.input()))).size(), 1);
}

TEST_F(OpListMeta, RepeatedNamesBecomeUnique) {
  ops::OpList list = test::smallDecoder().opList;
  for (ops::Tensor &tensor : list.tensors)
    tensor.name = "a \"tensor\"\n";
  for (ops::Op &op : list.ops)
    op.name = "op";
  const ops::OpList read = toOpList(save(list), folder);
  std::set<std::string> names;
  for (const ops::Op &op : read.ops)
    names.insert(op.name);
  EXPECT_EQ(names.size(), list.ops.size());
  EXPECT_EQ(read.tensors.size(), list.tensors.size());
}

TEST_F(OpListMeta, RandomWeightsRepeatAndKeepThePictureNearUnitSize) {
  const DdMeta meta = toDdMeta(test::smallDecoder().opList).meta;
  const ops::OpList list = toOpListWithRandomWeights(meta);
  EXPECT_EQ(checksumOfPieces(toDdMeta(list).constants),
            checksumOfPieces(toDdMeta(toOpListWithRandomWeights(meta)).constants));
  const std::vector<float> picture = decode(list, test::randomBf16({1, 3, 5, 4}, 1));
  double power = 0;
  for (const float value : picture)
    power += value * value / picture.size();
  EXPECT_THAT(power, testing::AllOf(testing::Gt(0.2), testing::Lt(5)));
}

TEST_F(OpListMeta, RefusesWhatItWouldMisread) {
  expectRefusal([](Subgraph &, OpEntry &op) { op.type = "Gelu"; }, "\"Gelu\" is not supported");
  expectRefusal([](Subgraph &, OpEntry &op) { op.attributes.erase("groups"); },
                "\"groups\" is missing");
  expectRefusal([](Subgraph &, OpEntry &op) { op.attributes["groups"].values = {"4x"}; },
                "must hold one integer");
  expectRefusal([](Subgraph &, OpEntry &op) { op.attributes["groups"].values = {"5"}; },
                "do not divide into 5 groups");
  expectRefusal([](Subgraph &, OpEntry &op) { op.attributes["channels_last"].values = {"0"}; },
                "\"channels_last\" is int 0");
  expectRefusal([](Subgraph &, OpEntry &op) { op.attributes["strides"] = {"int", {"2"}}; },
                "\"strides\" is not supported");
  expectRefusal([](Subgraph &, OpEntry &op) { op.inputs = op.outputs; }, "read before");
  expectRefusal([](Subgraph &graph, OpEntry &op) { graph.tensors[op.outputs[0]].dtype = "uint8"; },
                "\"uint8\" is not supported");
}

TEST_F(OpListMeta, RefusesWeightsThatAreNotThere) {
  const auto withFile = [](const FileRange &file) {
    return [=](Subgraph &graph, OpEntry &op) { graph.tensors[op.constants[0]].file = file; };
  };
  expectRefusal(withFile({"other.bin", 0, 32}), "other.bin is missing");
  expectRefusal(withFile({kConstantsFile, 1 << 30, 32}), "too few for 32 bytes");
  expectRefusal(withFile({kConstantsFile, 0, 48}), "another tool wrote it");
}

TEST(FileRange, StaysInTheFolder) {
  for (const char *name : {"w.bin", ".cache\\w.bin", "C:\\work\\w.bin", "../../w.bin", "/w.bin"})
    EXPECT_EQ(FileRange{name}.pathIn("here"), "here/w.bin");
}

} // namespace
} // namespace npuvae::meta
