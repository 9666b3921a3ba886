include "compiler/support/conv_attributes.td"
include "compiler/support/op_traits.td"
include "compiler/support/pointwise.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Dd_Dialect : Dialect {
  let name = "dd";
  let cppNamespace = "::npuvae::dd";
  let summary = "The dd_meta op list";
  let description = [{
    One op per entry of `meta.json`, with the meaning that `ops/op_list.h` gives it. A decoder is
    one `func.func` from BF16 tensors to BF16 tensors. An op's location holds the ONNX nodes that
    it stands for, and the first of them names it. A tensor type with the encoding "split" holds a
    high and a low part for each element.
  }];
  let useDefaultTypePrinterParser = 1;
}

def Dd_Bfp16Type : TypeDef<Dd_Dialect, "Bfp16"> {
  let mnemonic = "bfp16";
  let summary = "An element of a bfp16ebs8 block that runs along the last axis";
}

def Dd_Bfp16TransposedType : TypeDef<Dd_Dialect, "Bfp16Transposed"> {
  let mnemonic = "bfp16t";
  let summary = "An element of a bfp16ebs8 block that runs along the axis before the last";
}

def Dd_Bf16Tensor : StaticShapeTensorOf<[BF16]>;
def Dd_F32Tensor : StaticShapeTensorOf<[F32]>;
def Dd_FloatTensor : StaticShapeTensorOf<[BF16, F32]>;
def Dd_Bfp16Tensor : StaticShapeTensorOf<[Dd_Bfp16Type]>;
def Dd_Bfp16TransposedTensor : StaticShapeTensorOf<[Dd_Bfp16TransposedType]>;
def Dd_BlockTensor : StaticShapeTensorOf<[Dd_Bfp16Type, Dd_Bfp16TransposedType]>;
def Dd_Activation : StaticShapeTensorOf<[BF16, Dd_Bfp16Type, Dd_Bfp16TransposedType]>;

def Dd_ConstantOp : Op<Dd_Dialect, "constant", [Pure]> {
  let summary = "A constant of `meta.bin`, as the bytes that are stored there";
  let description = [{
    ```mlir
    %w = dd.constant "conv_in.weight" dense_resource<w> : tensor<5184xi8>
           -> tensor<64x3x3x64x!dd.bfp16>
    ```
    A splat stands for that byte repeated, which keeps tests short.
  }];
  let arguments = (ins StrAttr:$name, ElementsAttr:$data);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$name $data attr-dict `->` type($result)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    std::vector<std::byte> bytes();
  }];
}

// Activations come first among the operands, then the constants.
class Dd_Op<string mnemonic, list<Trait> traits = []>
    : Op<Dd_Dialect, mnemonic, !listconcat(traits, [Pure])> {
  let results = (outs Dd_Activation:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyAgainstOpRules(*this); }
  }];
}

class Dd_UnaryOp<string mnemonic, string meaning, list<Trait> traits = []>
    : Dd_Op<mnemonic, traits> {
  let summary = meaning;
  let arguments = (ins Dd_Bf16Tensor:$input);
}

def Dd_ConvertOp : Dd_UnaryOp<"convert", "BF16_to_BFP16">;
def Dd_SoftmaxOp : Dd_UnaryOp<"softmax", "Softmax_noqdq, over the channels">;
def Dd_ExpOp : Dd_UnaryOp<"exp", "Exp_noqdq">;
def Dd_UpsampleOp
    : Dd_UnaryOp<"upsample", "NNI_noqdq: nearest-neighbour upsampling by 2", [NeedsImage]>;

def Dd_PointwiseOp : Dd_Op<"pointwise"> {
  let summary = "A function of each element. SiLU only converts after a group_norm with silu.";
  let arguments = !con((ins Dd_Bf16Tensor:$input), PointwiseAttributes);
  let assemblyFormat = PointwiseFormat # "`:` functional-type(operands, results)";
  let builders = [PointwiseBuilder];
  let extraClassDeclaration = PointwiseMethods;
}

def Dd_DepthToSpaceOp : Dd_Op<"depth_to_space", [NeedsImage]> {
  let summary = "DepthToSpace_noqdq: channels are [row][column][channel] of a block; may crop";
  let arguments = (ins Dd_Bf16Tensor:$input, I64Attr:$block_height, I64Attr:$block_width);
}

def Dd_GatherPixelsOp : Dd_Op<"gather_pixels", [NeedsImage]> {
  let summary = "GatherPixels_noqdq: rows and columns, as the runs of ops/index_runs.h";
  let arguments = (ins Dd_Bf16Tensor:$input, DenseI64ArrayAttr:$rows, DenseI64ArrayAttr:$columns);
}

def Dd_AffineOp : Dd_Op<"affine", [HasParameters]> {
  let summary = "Affine_noqdq: input * scale + shift, per channel";
  let arguments = (ins Dd_Bf16Tensor:$input, Dd_F32Tensor:$scale, Dd_F32Tensor:$shift);
}

def Dd_BinaryOp : Dd_Op<"binary"> {
  let summary = "A function of each pair of elements";
  let arguments = (ins Dd_Bf16Tensor:$lhs, Dd_Bf16Tensor:$rhs, BinaryKindAttr:$kind);
  let assemblyFormat = "$kind operands attr-dict `:` functional-type(operands, results)";
  let extraClassDeclaration = BinaryMethods;
}

def Dd_GroupNormOp : Dd_Op<"group_norm", [HasParameters]> {
  let summary = "GroupNorm_noqdq, optionally followed by SiLU";
  let arguments = (ins Dd_Bf16Tensor:$input, Dd_FloatTensor:$gamma, Dd_FloatTensor:$beta,
                       I64Attr:$groups, F32Attr:$epsilon, UnitAttr:$silu);
}

def Dd_PixelNormOp : Dd_Op<"pixel_norm"> {
  let summary = "PixelNorm_noqdq, over the channels";
  let arguments = (ins Dd_Bf16Tensor:$input, F32Attr:$epsilon, UnitAttr:$centers);
}

def Dd_LinearAttentionOp : Dd_Op<"linear_attention"> {
  let summary = "LinearAttention_noqdq, with a ReLU of its own on the queries and the keys";
  let arguments = (ins Dd_Bf16Tensor:$queries, Dd_Bf16Tensor:$keys, Dd_Bf16Tensor:$values,
                       I64Attr:$heads, F32Attr:$epsilon);
}

def Dd_ConvOp : Dd_Op<"conv", [Multiplies, HasParameters, NeedsImage]> {
  let summary = "IConv_noqdq, or Conv1x1_noqdq for a 1x1 kernel with no attributes";
  let arguments = !con((ins Dd_Bfp16Tensor:$input, Dd_Bfp16Tensor:$weights, Dd_F32Tensor:$bias),
                       ConvAttributes);
}

def Dd_MatMulOp : Dd_Op<"matmul", [Multiplies, HasParameters]> {
  let summary = "MatMul_noqdq, or MatMul_Transpose_noqdq for a bfp16t result";
  let arguments = (ins Dd_Bfp16Tensor:$input, Dd_Bfp16TransposedTensor:$weights,
                       Dd_F32Tensor:$bias);
}

def Dd_ActMatmulOp : Dd_Op<"act_matmul", [Multiplies]> {
  let summary = "ActMatmul_noqdq: sums along the axis that the blocks of each operand run along";
  let arguments = (ins Dd_Bfp16Tensor:$lhs, Dd_BlockTensor:$rhs);
}
