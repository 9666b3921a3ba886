#include "compiler/dialect/nn/ports.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/exact_layers.h"
#include "compiler/import/imported_model.h"
#include "compiler/import/onnx/sources.h"
#include "meta/dd/op_list_meta.h"
#include "tests/support/throws_error.h"

#include <gmock/gmock.h>

namespace npuvae::compiler {
namespace {

using importer::OnnxBytes;
using importer::OnnxFile;
using test::throwsError;
using testing::ElementsAre;
using testing::FieldsAre;

const std::filesystem::path kExports = NPUVAE_SOURCE_DIR "/tests/frontend/exports";

/// Gives `a + b` and `a * b` for two vectors, or in place of the product what cannot be compiled.
class ByHand final : public importer::ModelSource {
public:
  explicit ByHand(bool isCompilable = true) : isCompilable_(isCompilable) {}

  std::string name() const override { return "by hand"; }

  importer::ImportedModel build(const importer::ShapeRequest & /*shapes*/,
                                mlir::MLIRContext &context) const override {
    mlir::OpBuilder builder(&context);
    const auto node = [&](const char *name) {
      return mlir::NameLoc::get(builder.getStringAttr(name));
    };
    importer::ImportedModel model{mlir::ModuleOp::create(builder.getUnknownLoc()),
                                  {{"root", "Sqrt"}}};
    builder.setInsertionPointToEnd(model.module->getBody());
    const mlir::Type type = nn::tensorType(&context, {3});
    auto function = mlir::func::FuncOp::create(builder, builder.getUnknownLoc(), "decoder",
                                               builder.getFunctionType({type, type}, {type, type}));
    function.setResultAttr(0, nn::kPortName, builder.getStringAttr("sum"));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    const mlir::Value a = function.getArgument(0), b = function.getArgument(1);
    const mlir::Value sum = nn::AddOp::create(builder, node("add"), type, a, b);
    const mlir::Value other =
        isCompilable_
            ? nn::MulOp::create(builder, node("mul"), type, a, b).getResult()
            : nn::PowOp::create(builder, node("root"), type, a, llvm::APFloat(0.5F)).getResult();
    if (!isCompilable_)
      nn::UnsupportedOp::create(builder, node("odd"), mlir::Type(), b,
                                builder.getStringAttr("it is odd"), builder.getStringAttr("Odd"));
    mlir::func::ReturnOp::create(builder, builder.getUnknownLoc(), mlir::ValueRange{sum, other});
    return model;
  }

private:
  bool isCompilable_;
};

TEST(Sources, OnnxInMemoryCompilesAsItsFileDoes) {
  const Bytes bytes = readFile(kExports / "taesd.onnx");
  const OnnxFile file(kExports / "taesd.onnx");
  const CompileOptions options{.shapes = {PictureSize{32, 32}}};
  const CompiledModel expected = compile(file, options),
                      actual = compile(OnnxBytes("memory", bytes), options);
  EXPECT_EQ(actual.interface, expected.interface);
  EXPECT_TRUE(meta::toDdMeta(actual.opList).meta == meta::toDdMeta(expected.opList).meta);
  ASSERT_TRUE(actual.deviceProgram.has_value());
  EXPECT_TRUE(actual.deviceProgram == expected.deviceProgram);
}

TEST(Sources, BadBytesAreNamedInTheError) {
  const Bytes bytes = readFile(kExports / "sd_dynamo_21_external.onnx");
  EXPECT_THAT([&] { compile(OnnxBytes("memory", std::span(bytes).first(100))); },
              throwsError("memory is not an ONNX model, or is cut short (100 bytes)"));
  EXPECT_THAT([&] { compile(OnnxBytes("memory", bytes)); },
              throwsError("external data, which a model in memory cannot reach"));
}

TEST(Sources, AnyProducerOfNnIsCompiledAndEvaluated) {
  const CompiledModel compiled = compile(ByHand());
  EXPECT_TRUE(compiled.deviceProgram.has_value());
  EXPECT_EQ(compiled.interface.inputs[1].name, "input1");
  EXPECT_EQ(compiled.interface.outputs[0].name, "sum");
  EXPECT_THAT(compiled.interface.outputs[1].shape, ElementsAre(3));

  const std::vector<float> a = {1, 2, 3}, b = {4, 5, 6};
  const std::vector<FloatArray> outputs = evaluate(ByHand(), {{{3}, a}, {{3}, b}}, 1);
  EXPECT_THAT(outputs[0].values, ElementsAre(5, 7, 9));
  EXPECT_THAT(outputs[1].values, ElementsAre(4, 10, 18));
  EXPECT_THAT([&] { evaluate(ByHand(), {{{3}, a}}, 1); }, throwsError("2 input(s)"));

  ExactLayers layers(ByHand(), {{3}, {3}}, compiled.opList);
  EXPECT_EQ(layers.layers().size(), 2);
  EXPECT_THAT(layers.evaluate({a, b}, 1, [](size_t, std::span<const float>) {}, {}),
              ElementsAre(outputs[0].values, outputs[1].values));
}

TEST(Sources, ARefusalIsDataBeforeItIsText) {
  try {
    compile(ByHand(/*isCompilable=*/false));
    FAIL() << "it compiled";
  } catch (const RefusedModel &error) {
    EXPECT_THAT(error.refusals(),
                ElementsAre(FieldsAre("root", "Sqrt", testing::StartsWith("roots and"), false),
                            FieldsAre("odd", "Odd", "it is odd", true)));
    EXPECT_THAT(error.what(), testing::StartsWith("cannot compile by hand:\n  'root': roots and"));
    EXPECT_THAT(error.what(), testing::EndsWith("\n  'odd': Odd: it is odd"));
  }
}

} // namespace
} // namespace npuvae::compiler
