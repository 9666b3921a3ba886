#include "ops/op_rules.h"

#include "support/error.h"
#include "tests/support/op_list_builder.h"

#include <gmock/gmock.h>

#include <cmath>

namespace npuvae::ops {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TensorType f32(Shape shape) {
  return {DType::F32, std::move(shape)};
}
TensorType bf16(Shape shape) {
  return {DType::Bf16, std::move(shape)};
}
TensorType bfp16(Shape shape) {
  return {DType::Bfp16, std::move(shape)};
}
TensorType transposed(Shape shape) {
  return {DType::Bfp16Transposed, std::move(shape)};
}

std::string violation(const OpParams &params, const std::vector<TensorType> &inputs,
                      const std::vector<TensorType> &constants, const TensorType &output) {
  return findViolation(params, inputs, constants, output).value_or("");
}

TEST(SizeInBytes, RoundsTheBlockedAxisUp) {
  EXPECT_EQ(sizeInBytes(f32({5})), 20);
  EXPECT_EQ(sizeInBytes(bf16({1, 65536, 65536})), int64_t{1} << 33);
  EXPECT_EQ(sizeInBytes(bfp16({2, 3, 9})), 2 * 3 * 2 * 9);
  EXPECT_EQ(sizeInBytes(transposed({2, 3, 9})), 2 * 1 * 9 * 9);
}

TEST(OpRules, AcceptTheOpsOfAmdsDecoder) {
  const TensorType image = bf16({1, 64, 64, 512}), tokens = bfp16({1, 4096, 512});
  const TensorType values = transposed({1, 4096, 512});
  const std::vector projection = {transposed({512, 512}), f32({512})};
  EXPECT_EQ(violation(Convert{}, {bf16({1, 64, 64, 4})}, {}, bfp16({1, 64, 64, 16})), "");
  EXPECT_EQ(violation(Conv{}, {bfp16({1, 64, 64, 16})}, {bfp16({512, 3, 3, 4}), f32({512})}, image),
            "");
  EXPECT_EQ(violation(GroupNorm{32, 1e-6F, false}, {image}, {bf16({512}), bf16({512})},
                      bf16({1, 4096, 512})),
            "");
  EXPECT_EQ(violation(MatMul{}, {tokens}, projection, values), "");
  EXPECT_EQ(violation(ActMatmul{}, {tokens, tokens}, {}, bf16({1, 4096, 4096})), "");
  EXPECT_EQ(violation(ActMatmul{}, {bfp16({1, 4096, 4096}), values}, {}, tokens), "");
  EXPECT_EQ(violation(MatMul{}, {tokens}, projection, image), "");
  EXPECT_EQ(violation(Upsample{}, {image}, {}, bf16({1, 128, 128, 512})), "");
}

TEST(OpRules, NameWhatIsWrongWithAnOperand) {
  const TensorType image = bf16({1, 4, 6, 30}), blocks = bfp16({1, 4, 6, 30});
  EXPECT_EQ(violation(Binary{BinaryKind::Add}, {image}, {}, image),
            "the op takes 2 input(s) and 0 constant(s), but has 1 and 0");
  EXPECT_EQ(violation(Pointwise{PointwiseKind::Relu}, {blocks}, {}, image),
            "the input must be BF16, but is BFP16 [1, 4, 6, 30]");
  EXPECT_THAT(violation(Pointwise{PointwiseKind::Relu}, {bf16({4, 6})}, {}, image),
              HasSubstr("but has shape [4, 6]"));
  EXPECT_THAT(violation(Pointwise{PointwiseKind::Relu}, {bf16({1, 0, 6})}, {}, image),
              HasSubstr("positive extents"));
  EXPECT_THAT(
      violation(Pointwise{PointwiseKind::Relu}, {bf16({1 << 30, 1 << 30, 1 << 30})}, {}, image),
      HasSubstr("at most 2^48 elements"));
  EXPECT_THAT(violation(Binary{BinaryKind::Add}, {image, bf16({1, 24, 30})}, {}, image),
              HasSubstr("the second input must be BF16 [1, 4, 6, 30]"));
  EXPECT_EQ(violation(GroupNorm{8, 1e-5F, false}, {image}, {bf16({30}), bf16({30})}, image),
            "30 channels do not divide into 8 groups");
  EXPECT_THAT(violation(GroupNorm{3, -1, false}, {image}, {bf16({30}), bf16({30})}, image),
              HasSubstr("epsilon"));
  EXPECT_THAT(violation(Pointwise{PointwiseKind::Clip, {0, INFINITY}}, {image}, {}, image),
              HasSubstr("are 0 and inf"));
  EXPECT_EQ(violation(Affine{}, {image}, {f32({30}), f32({1})}, image),
            "the shift must be F32 [30], but is F32 [1]");
  EXPECT_EQ(
      violation(Conv{.pads = {{0, 0, 0, 0}}}, {blocks}, {bfp16({30, 5, 5, 30}), f32({30})}, image),
      "the kernel spans 5x5 pixels, but the padded image has only 4x6");
  EXPECT_EQ(violation(Conv{.strides = {1, 0}}, {blocks}, {bfp16({30, 5, 5, 30}), f32({30})}, image),
            "strides must be from 1 to 65536, but are [1, 0]");
  EXPECT_EQ(violation(Conv{.groups = 4}, {blocks}, {bfp16({30, 3, 3, 7}), f32({30})}, image),
            "30 output channels do not divide into 4 groups");
  EXPECT_EQ(violation(Conv{.groups = 5}, {blocks}, {bfp16({30, 3, 3, 7}), f32({30})}, image),
            "the op sums over 35 channels, but the input has only 30");
  EXPECT_EQ(violation(DepthToSpace{2, 2}, {image}, {}, image),
            "30 channels do not divide among 2x2 pixels");
  EXPECT_EQ(violation(GatherPixels{{{{1, 4}}}, IndexRuns::all(6)}, {image}, {}, image),
            "an axis of 4 has no 4 indices from 1 in steps of 1, 1 times each");
  EXPECT_EQ(violation(Pointwise{PointwiseKind::Elu, {NAN}}, {image}, {}, image),
            "alpha must be finite, but is nan");
  EXPECT_EQ(violation(Conv{}, {blocks}, {bfp16({30, 3, 3, 32}), f32({30})}, image),
            "the op sums over 32 channels, but the input has only 30");
  EXPECT_THAT(violation(MatMul{}, {blocks}, {bfp16({30, 30}), f32({30})}, image),
              HasSubstr("must be transposed BFP16"));
  EXPECT_THAT(violation(ActMatmul{}, {bfp16({1, 4, 8}), bfp16({2, 4, 8})}, {}, bf16({1, 4, 4})),
              HasSubstr("one batch size, but have 1 and 2"));
}

TEST(OpRules, NameWhatIsWrongWithAResult) {
  const TensorType image = bf16({2, 4, 6, 30});
  for (const TensorType &result : {bf16({2, 4, 6, 32}), bfp16({2, 4, 6, 24}), bf16({2, 6, 4, 30}),
                                   bf16({1, 48, 30}), bf16({2, 25, 30})})
    EXPECT_THAT(violation(Pointwise{PointwiseKind::Relu}, {image}, {}, result),
                HasSubstr("the op computes shape [2, 4, 6, 30]"));
  EXPECT_THAT(violation(Upsample{}, {image}, {}, bf16({2, 96, 30})), HasSubstr("[2, 8, 12, 30]"));
  EXPECT_THAT(violation(Convert{}, {image}, {}, image), HasSubstr("the result must be BFP16"));
  EXPECT_THAT(violation(Pointwise{PointwiseKind::Relu}, {image}, {}, f32(image.shape)),
              HasSubstr("BF16 or BFP16"));
  EXPECT_THAT(violation(Pointwise{PointwiseKind::Relu}, {image}, {}, transposed({2, 24, 30})),
              HasSubstr("only a MatMul"));
}

void expectRefusal(void (*damage)(OpList &), const std::string &message) {
  test::OpListBuilder builder({1, 2, 2, 8}, 1);
  OpList list = builder.finish(builder.conv(builder.convert(builder.input()), 4, 1));
  damage(list);
  EXPECT_THAT([&] { validate(list); }, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST(Validate, NamesTheFirstFault) {
  expectRefusal([](OpList &list) { std::swap(list.ops[0], list.ops[1]); },
                "op 'op1': tensor 'op0.out' is read before it is written");
  expectRefusal([](OpList &list) { list.ops.push_back(list.ops[0]); }, "is written twice");
  expectRefusal([](OpList &list) { list.ops.pop_back(); }, "no op writes the decoder's output");
  expectRefusal([](OpList &list) { list.ops[1].inputs[0] = 99; }, "there is no tensor 99");
  expectRefusal([](OpList &list) { list.ops[0].params = Binary{BinaryKind::Add}; },
                "op 'op0': the op takes 2");
  expectRefusal([](OpList &list) { list.outputs[0] = list.ops[0].output; }, "output must be BF16");
  expectRefusal([](OpList &list) { list.tensors[list.ops[1].constants[0]].data.pop_back(); },
                "needs 36 bytes, but has 35");
}

} // namespace
} // namespace npuvae::ops
