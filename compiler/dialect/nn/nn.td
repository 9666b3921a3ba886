include "compiler/support/conv_attributes.td"
include "compiler/support/op_traits.td"
include "compiler/support/pointwise.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Nn_Dialect : Dialect {
  let name = "nn";
  let cppNamespace = "::npuvae::nn";
  let summary = "What a decoder computes, in fp32 with static shapes";
  let description = [{
    The importer spells every ONNX node with a few primitive ops, so that all the ways in which
    exporters write one layer come out alike. The passes then build layers from the primitives.
    An op's location holds the names of the ONNX nodes behind it.
  }];
}

def Nn_Tensor : StaticShapeTensorOf<[F32]>;
def Nn_Vector : RankedTensorOf<[F32], [HasStaticShapePred, HasAnyRankOfPred<[1]>], "static vector">;
def Nn_Matrix : RankedTensorOf<[F32], [HasStaticShapePred, HasAnyRankOfPred<[2]>], "static matrix">;
def Nn_Image
    : RankedTensorOf<[F32], [HasStaticShapePred, HasAnyRankOfPred<[4]>], "static 4D tensor">;
def Nn_ImageOrTokens
    : RankedTensorOf<[F32], [HasStaticShapePred, HasAnyRankOfPred<[3, 4]>],
                     "static 3D or 4D tensor">;

class Nn_Op<string mnemonic, list<Trait> traits = []>
    : Op<Nn_Dialect, mnemonic, !listconcat(traits, [Pure])> {
  let results = (outs Nn_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

class Nn_UnaryOp<string mnemonic, string meaning, dag attributes = (ins)>
    : Nn_Op<mnemonic, [SameOperandsAndResultType, KeepsOrder]> {
  let summary = meaning;
  let arguments = !con((ins Nn_Tensor:$input), attributes);
  let assemblyFormat = "$input attr-dict `:` type($result)";
  let hasVerifier = 0;
}

class Nn_BinaryOp<string mnemonic, string meaning> : Nn_Op<mnemonic, [KeepsOrder]> {
  let summary = meaning # ", with NumPy's broadcasting";
  let arguments = (ins Nn_Tensor:$lhs, Nn_Tensor:$rhs);
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyBroadcast(*this); }
  }];
}

// Primitives: what the importer writes and the fp32 evaluator runs.

def Nn_ConstantOp : Nn_Op<"constant", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Weights, or whatever the importer has folded";
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "$value attr-dict";
}

def Nn_ReshapeOp : Nn_Op<"reshape", [KeepsOrder]> {
  let summary = "The same elements in the same row-major order";
  let arguments = (ins Nn_Tensor:$input);
}

def Nn_TransposeOp : Nn_Op<"transpose"> {
  let summary = "Axis i of the result is axis permutation[i] of the input";
  let arguments = (ins Nn_Tensor:$input, DenseI64ArrayAttr:$permutation);
}

def Nn_SliceOp : Nn_Op<"slice"> {
  let summary = "As much of one axis, from `start`, as the result has room for";
  let arguments = (ins Nn_Tensor:$input, I64Attr:$axis, I64Attr:$start);
}

def Nn_GatherOp : Nn_Op<"gather"> {
  let summary = "Picks from one axis, by indices that are listed as the runs of ops/index_runs.h";
  let arguments = (ins Nn_Tensor:$input, I64Attr:$axis, DenseI64ArrayAttr:$runs);
  let extraClassDeclaration = [{
    ::npuvae::ops::IndexRuns picked() { return ::npuvae::ops::IndexRuns::fromNumbers(getRuns()); }
  }];
}

def Nn_ConcatOp : Nn_Op<"concat"> {
  let summary = "Joins tensors along an axis that they have";
  let arguments = (ins Variadic<Nn_Tensor>:$parts, I64Attr:$axis);
}

def Nn_PadOp : Nn_Op<"pad"> {
  let summary = "Puts before[i] zeros at the start of axis i, and at its end as many as fill the result";
  let arguments = (ins Nn_Tensor:$input, DenseI64ArrayAttr:$before);
}

def Nn_AddOp : Nn_BinaryOp<"add", "Sum">;
def Nn_MulOp : Nn_BinaryOp<"mul", "Product">;

def Nn_PointwiseOp : Nn_UnaryOp<"pointwise", "A function of each element", PointwiseAttributes> {
  let assemblyFormat = PointwiseFormat # "`:` type($result)";
  let builders = [PointwiseBuilder];
  let extraClassDeclaration = PointwiseMethods;
  let hasVerifier = 1;
}

def Nn_PowOp : Nn_UnaryOp<"pow", "x to the power of a number", (ins F32Attr:$exponent)>;
def Nn_ExpOp : Nn_UnaryOp<"exp", "e to the power of x">;
def Nn_RoundOp : Nn_UnaryOp<"round", "The nearest whole number, or of two the even one">;
def Nn_ToUint8Op : Nn_UnaryOp<"to_uint8", "Clips to 0..255 and drops the fraction. NaN becomes 0.">;
def Nn_SoftmaxOp : Nn_UnaryOp<"softmax", "Softmax along the last axis">;
def Nn_NormalizeOp
    : Nn_UnaryOp<"normalize", "(x - mean) / sqrt(variance + epsilon) along the last axis",
                 (ins F32Attr:$epsilon, UnitAttr:$rms)> {
  let description = "With `rms` the mean counts as zero.";
}

def Nn_MeanOp : Nn_Op<"mean"> {
  let summary = "The mean over the axes that have extent 1 in the result";
  let arguments = (ins Nn_Tensor:$input);
}

def Nn_ArgMinOp : Nn_Op<"arg_min"> {
  let summary = "The index of the first least element of the last axis, which the result lacks";
  let arguments = (ins Nn_Tensor:$input);
}

def Nn_LookUpOp : Nn_Op<"look_up"> {
  let summary = "The row of a table for each index";
  let arguments = (ins Nn_Tensor:$indices, Nn_Matrix:$table);
}

def Nn_ConvOp : Nn_Op<"conv", [Multiplies, HasParameters, NeedsImage]> {
  let summary = "Convolution of a channels-last image";
  let description = [{
    The weights are `[out, in / groups, height, width]`, as ONNX stores them.
  }];
  let arguments = !con((ins Nn_Image:$input, Nn_Image:$weights, Nn_Vector:$bias), ConvAttributes);
}

def Nn_DepthToSpaceOp : Nn_Op<"depth_to_space", [NeedsImage]> {
  let summary = "Makes a block of pixels from each pixel of a channels-last image";
  let description = [{
    A pixel's channels are `[row][column][channel]`, or `[channel][row][column]` with
    `channel_major`. The result's shape may cut off the last rows and columns.
  }];
  let arguments = (ins Nn_Image:$input, I64Attr:$block_height, I64Attr:$block_width,
                       UnitAttr:$channel_major);
  let results = (outs Nn_Image:$result);
}

def Nn_UpsampleOp : Nn_Op<"upsample", [NeedsImage]> {
  let summary = "Repeats each pixel of a channels-last image until it fills the result";
  let arguments = (ins Nn_Image:$input);
  let results = (outs Nn_Image:$result);
}

def Nn_MatMulOp : Nn_Op<"matmul", [Multiplies]> {
  let summary = "Matrix product on the last two axes; the others broadcast";
  let arguments = (ins Nn_Tensor:$lhs, Nn_Tensor:$rhs, UnitAttr:$transpose_rhs);
}

def Nn_LinearAttentionOp
    : Nn_Op<"linear_attention", [AllTypesMatch<["queries", "keys", "values", "result"]>]> {
  let summary = "ops::LinearAttention, among the pixels of each index of the first axis";
  let arguments = (ins Nn_ImageOrTokens:$queries, Nn_ImageOrTokens:$keys, Nn_ImageOrTokens:$values,
                       I64Attr:$heads, F32Attr:$epsilon);
  let assemblyFormat = "operands attr-dict `:` type($result)";
  let extraClassDeclaration = [{
    ::npuvae::ops::LinearAttention params() {
      return {getHeadsAttr().getInt(), getEpsilon().convertToFloat()};
    }
  }];
}

def Nn_UnsupportedOp : Op<Nn_Dialect, "unsupported", [KeepsOrder]> {
  let summary = "Stands where a node cannot be compiled";
  let description = [{
    It lets the later passes look at the rest of the model, so that one error can list every such
    node. It has a result only if that is known to have the shape and layout of its first input.
    It has a `node_type` if the node itself is refused, and not just its place in the model.
    With no `reason` it stands for a sound node that follows a refused one.
  }];
  let arguments = (ins Variadic<Nn_Tensor>:$inputs, StrAttr:$reason,
                       OptionalAttr<StrAttr>:$node_type);
  let results = (outs Optional<Nn_Tensor>:$result);
  let assemblyFormat = "$reason $inputs attr-dict `:` functional-type(operands, results)";
}

// Layers: what the passes make of the primitives. Channels are last.

class Nn_PerChannelOp<string mnemonic, string meaning, dag attributes = (ins)>
    : Nn_Op<mnemonic, [HasParameters, AllTypesMatch<["input", "result"]>,
                       AllTypesMatch<["scale", "shift"]>]> {
  let summary = meaning;
  let arguments =
      !con((ins Nn_ImageOrTokens:$input, Nn_Vector:$scale, Nn_Vector:$shift), attributes);
  let assemblyFormat = "operands attr-dict `:` type($input) `,` type($scale)";
}

def Nn_AffineOp : Nn_PerChannelOp<"affine", "input * scale + shift, per channel">;
def Nn_GroupNormOp
    : Nn_PerChannelOp<"group_norm", "Normalises groups of channels, scales, shifts, then SiLU if set",
                      (ins I64Attr:$groups, F32Attr:$epsilon, UnitAttr:$silu)>;

def Nn_PixelNormOp : Nn_UnaryOp<"pixel_norm", "Normalises the channels of each pixel",
                                (ins F32Attr:$epsilon, UnitAttr:$centers)>;

def Nn_GatherPixelsOp : Nn_Op<"gather_pixels", [NeedsImage]> {
  let summary = "Picks rows and columns of an image, each as nn.gather does";
  let arguments = (ins Nn_Image:$input, DenseI64ArrayAttr:$rows, DenseI64ArrayAttr:$columns);
  let results = (outs Nn_Image:$result);
  let extraClassDeclaration = [{
    /// Axis 1 has the rows, and axis 2 the columns.
    ::npuvae::ops::IndexRuns picked(int64_t axis) {
      return ::npuvae::ops::IndexRuns::fromNumbers(axis == 1 ? getRows() : getColumns());
    }
  }];
}

def Nn_NearestCodeOp
    : Nn_UnaryOp<"nearest_code", "Looks up each row of an input in a meta::Codebook, on the host",
                 (ins DenseF32ArrayAttr:$weights, DenseF32ArrayAttr:$biases,
                      DenseF32ArrayAttr:$vectors)>;

def Nn_LinearOp : Nn_Op<"linear", [Multiplies, HasParameters]> {
  let summary = "A projection of the channels by weights [out, in], plus a bias";
  let arguments = (ins Nn_ImageOrTokens:$input, Nn_Matrix:$weights, Nn_Vector:$bias);
}
