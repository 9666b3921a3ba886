include "compiler/support/pointwise.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::npuvae::tile";
  let summary = "The jobs of the array, for one image";
  let description = [{
    A `tile.sweep` is one trip through DRAM. Its body says what happens to each piece of the
    result, so fusing two ops is joining two bodies. Weights remain `dd.constant` ops until a tiling
    fixes the order in which they are packed.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

// This mirrors schedule::Format, which tile.cpp asserts.
def Tile_Format : I32EnumAttr<"Format", "number format", [
    I32EnumAttrCase<"Bf16", 0, "bf16">, I32EnumAttrCase<"Bfp16", 1, "bfp16">,
    I32EnumAttrCase<"Bfp16Transposed", 2, "bfp16t">]> {
  let cppNamespace = "::npuvae::tile";
  let genSpecializedAttr = 0;
}

// In the order of schedule::Parts.
def Tile_Parts : I32EnumAttr<"Parts", "how a grid holds split values", [
    I32EnumAttrCase<"Whole", 0, "whole">, I32EnumAttrCase<"HighLow", 1, "high_low">,
    I32EnumAttrCase<"HighLowHigh", 2, "high_low_high">,
    I32EnumAttrCase<"HighHighLow", 3, "high_high_low">]> {
  let cppNamespace = "::npuvae::tile";
  let genSpecializedAttr = 0;
}

def Tile_PartsParameter : EnumParameter<Tile_Parts> { let defaultValue = "Parts::Whole"; }

class Tile_Type<string name, string spelling> : TypeDef<Tile_Dialect, name> {
  let mnemonic = spelling;
}

class Tile_ExtentType<string name, string spelling, dag more = (ins)> : Tile_Type<name, spelling> {
  let parameters = !con((ins "int64_t":$pixels, "int64_t":$width, "int64_t":$channels), more);
  let extraClassDeclaration = [{
    schedule::Extent extent() const { return {getPixels(), getWidth(), getChannels()}; }
  }];
}

def Tile_GridType : Tile_ExtentType<"Grid", "grid",
    (ins EnumParameter<Tile_Format>:$format, DefaultValuedParameter<"int64_t", "0">:$border,
         Tile_PartsParameter:$parts)> {
  let summary = "An activation in DRAM: pixels in rows of a width, with a border of zeros";
  let assemblyFormat = [{
    `<` $pixels `by` $width `,` $channels $format (`border` $border^)? (`parts` $parts^)? `>`
  }];
  let extraClassDeclaration = [{
    schedule::Extent extent() const { return {getPixels(), getWidth(), getChannels()}; }
    schedule::Parts parts() const { return static_cast<schedule::Parts>(getParts()); }
    bool isSplit() const { return getParts() != Parts::Whole; }
  }];
}

def Tile_MomentsType : Tile_ExtentType<"Moments", "moments"> {
  let summary = "Each core's share of the per-channel statistics of a grid";
  let assemblyFormat = "`<` $pixels `by` $width `,` $channels `>`";
}

def Tile_TableType : Tile_Type<"Table", "table"> {
  let summary = "A scale and a shift per channel";
}

def Tile_PieceType : Tile_Type<"Piece", "piece"> {
  let summary = "32 pixels of 32 BF16 channels in a core";
}

def Tile_TilingAttr : AttrDef<Tile_Dialect, "Tiling"> {
  let mnemonic = "tiling";
  let summary = "A schedule::Tiling";
  let parameters = (ins "int64_t":$rows, "int64_t":$width, "int64_t":$planes,
                        DefaultValuedParameter<"int64_t", "0">:$blocks,
                        DefaultValuedParameter<"bool", "false">:$resident,
                        DefaultValuedParameter<"bool", "false">:$keepsWeights);
  let assemblyFormat = "`<` struct(params) `>`";
}

class Tile_GridOf<string format> : Type<
    And<[Tile_GridType.predicate,
         CPred<"::llvm::cast<::npuvae::tile::GridType>($_self).getFormat() == "
               "::npuvae::tile::Format::" # format>]>,
    "a " # format # " grid", "::npuvae::tile::GridType">;
def Tile_Bf16Grid : Tile_GridOf<"Bf16">;
def Tile_Bfp16Grid : Tile_GridOf<"Bfp16">;
def Tile_TransposedGrid : Tile_GridOf<"Bfp16Transposed">;
def Tile_BlockGrid : AnyTypeOf<[Tile_Bfp16Grid, Tile_TransposedGrid]>;

def Tile_SliceAxisAttr : AttrDef<Tile_Dialect, "SliceAxis"> {
  let mnemonic = "slice_axis";
  let summary = "Pixel x of slice i is pixel x * stride + i * step - pad of the image";
  let parameters = (ins "int64_t":$count, "int64_t":$stride,
                        DefaultValuedParameter<"int64_t", "0">:$step,
                        DefaultValuedParameter<"int64_t", "0">:$pad);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

defvar Tile_Positive = ConfinedAttr<I64Attr, [IntPositive]>;

def Tile_SourceOpInterface : OpInterface<"SourceOpInterface"> {
  let cppNamespace = "::npuvae::tile";
  let description = "The op that gives a sweep its pieces.";
  let methods = [
    InterfaceMethod<[{
      Sets the sweep's source. The sweep comes with its result's extent, which this changes if the
      tiles cover something else.
    }], "void", "describe", (ins "::npuvae::schedule::Sweep &":$sweep)>,
  ];
}
defvar Tile_Source = DeclareOpInterfaceMethods<Tile_SourceOpInterface>;

// The op becomes one job of the array, unless it is nested in another.
def Tile_Job : NativeOpTrait<"Job"> { let cppNamespace = "::npuvae::tile"; }

def Tile_SweepOp : Op<Tile_Dialect, "sweep", [SingleBlock, NoTerminator, Tile_Job]> {
  let summary = "Computes a grid, its moments or both, tile by tile";
  let description = [{
    The body is a source, then steps that each take the piece before them; the last piece is
    stored. `channels` of it are real, and a BFP16 grid has zeros in the others.

    A sweep nested before a `tile.convolve` is staged: its result stays in the memtile, and its
    tiles are the convolution's input tiles.

    ```mlir
    %y, %m = tile.sweep channels 128 -> (!grid, !moments) {
      %in = tile.sweep channels 128 -> (!encoded) {
        %0 = tile.load %x : !grid
        %1 = tile.affine %0, %table
        %2 = tile.pointwise "silu" %1
      }
      %0 = tile.convolve (%in) weights (%w) biases (%b) : ...
      %1 = tile.binary "add" %0, %x : !grid
    }
    ```
  }];
  let arguments = (ins I64Attr:$channels, OptionalAttr<Tile_TilingAttr>:$tiling);
  let results = (outs Variadic<AnyTypeOf<[Tile_GridType, Tile_MomentsType]>>:$outputs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    `channels` $channels (`tiling` $tiling^)? `->` ` ` `(` type($outputs) `)` attr-dict-with-keyword
    $bodyRegion
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// These are null if the sweep has no such result.
    ::mlir::TypedValue<GridType> grid();
    ::mlir::TypedValue<MomentsType> moments();

    ::mlir::Operation *source();
    ::llvm::iterator_range<::mlir::Block::iterator> steps();
    bool hasSteps() { return !steps().empty(); }
    /// The table of its tile.affine, or null.
    ::mlir::Value table();
  }];
}

// The sweep stores the last piece though nothing uses it, so these ops are not Pure.
class Tile_PieceOp<string mnemonic, string meaning, dag operands, string format,
                   list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, !listconcat([HasParent<"SweepOp">], traits)> {
  let summary = meaning;
  let arguments = operands;
  let results = (outs Tile_PieceType:$result);
  let assemblyFormat = format;
}

class Tile_SourceOp<string mnemonic, string meaning, dag operands = (ins Tile_Bf16Grid:$input)>
    : Tile_PieceOp<mnemonic, meaning, operands, "operands attr-dict `:` type(operands)",
                   [Tile_Source]>;

def Tile_LoadOp : Tile_SourceOp<"load", "Reads a grid">;
def Tile_UpsampleOp : Tile_SourceOp<"upsample", "Reads a grid, doubling its pixels both ways">;
def Tile_SoftmaxOp : Tile_SourceOp<"softmax", "Reads a grid twice, for its softmax">;

def Tile_NormalizeOp : Tile_SourceOp<"normalize", "Reads a grid, normalising each pixel's channels",
    (ins Tile_Bf16Grid:$input, F32Attr:$epsilon, UnitAttr:$centers)>;

def Tile_UnfoldOp : Tile_SourceOp<"unfold", "Reads strided, shifted and padded slices of a grid",
    (ins Tile_Bf16Grid:$input, Tile_SliceAxisAttr:$down, Tile_SliceAxisAttr:$across,
         Tile_Positive:$copies)> {
  let description = [{
    The result's planes are [plane][slice down][slice across][copy].
  }];
}

def Tile_SpreadOp : Tile_SourceOp<"spread", "Reads each pixel's channels as a block of pixels",
    (ins Tile_Bf16Grid:$input, Tile_Positive:$block_height, Tile_Positive:$block_width)>;

def Tile_MultiplyOp : Tile_SourceOp<"multiply", "Tokens times keys, or times transposed values",
    (ins Tile_BlockGrid:$input, Tile_BlockGrid:$other)> {
  let description = [{
    It sums along the axis that the blocks of each grid run along. So a transposed input gives a
    token for each of its channels.
  }];
}

def Tile_AttendOp : Tile_SourceOp<"attend", "softmax(queries * keys) * values, with no scores kept",
    (ins Tile_Bfp16Grid:$queries, Tile_Bfp16Grid:$keys, Tile_TransposedGrid:$values)>;

def Tile_ConvolveOp : Tile_PieceOp<"convolve", "A sum of convolutions, each with its bias",
    (ins Variadic<Tile_Bfp16Grid>:$inputs, Variadic<AnyStaticShapeTensor>:$weights,
         Variadic<AnyStaticShapeTensor>:$biases, OptionalAttr<I64Attr>:$band_planes,
         OptionalAttr<I64Attr>:$products), [{
      ` ` `(` $inputs `)` `weights` ` ` `(` $weights `)` `biases` ` ` `(` $biases `)` attr-dict `:`
      type($inputs) `weights` type($weights) `biases` type($biases)
    }], [SameVariadicOperandSize, Tile_Source]> {
  let description = [{
    Weights are a convolution's or a product's, as in the dd dialect. With
    [4, outputs, 2, 2, inputs] they double the image: each set of 2x2 taps gives one corner of every
    2x2 square of the result. An input with a border has the result's size, and one without is
    larger by what the taps need.

    An input with parts is multiplied by both parts of its weights, and any other by the high one.

    With `band_planes`, each band of that many planes of the result has input channels of its own,
    as many as the weights have. Where zeros have filled the weights out, `products` is the number
    that the op list has for one value of the result.
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t productsPerValue();
  }];
}

// A step changes the piece that the op before it gives.
def Tile_Step : NativeOpTrait<"Step"> { let cppNamespace = "::npuvae::tile"; }

class Tile_StepOp<string mnemonic, string meaning, dag more, string format>
    : Tile_PieceOp<mnemonic, meaning, !con((ins Tile_PieceType:$input), more), format, [Tile_Step]>;

def Tile_AffineOp
    : Tile_StepOp<"affine", "Scales and shifts", (ins Tile_TableType:$table), "operands attr-dict">;

def Tile_PointwiseOp
    : Tile_StepOp<"pointwise", "A function of each element", PointwiseAttributes, PointwiseFormat> {
  let builders = [PointwiseBuilder];
  let extraClassDeclaration = PointwiseMethods;
  let hasVerifier = 1;
}

def Tile_BinaryOp : Tile_StepOp<"binary", "A function of each element and that of another grid",
    (ins Tile_Bf16Grid:$other, BinaryKindAttr:$kind),
    "$kind operands attr-dict `:` qualified(type($other))"> {
  let extraClassDeclaration = BinaryMethods;
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, !listconcat([Pure], traits)> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Tile_TableOp : Tile_Op<"table"> {
  let summary = "A constant scale and shift";
  let arguments = (ins StaticShapeTensorOf<[F32]>:$scale, StaticShapeTensorOf<[F32]>:$shift);
  let results = (outs Tile_TableType:$result);
}

def Tile_ConstantGridOp : Tile_Op<"constant_grid"> {
  let summary = "A constant [pixels, channels], as a grid among the weights";
  let arguments = (ins StaticShapeTensorOf<[BF16]>:$values);
  let results = (outs Tile_Bf16Grid:$result);
  let hasVerifier = 1;
}

def Tile_NormTableOp : Tile_Op<"norm_table", [Tile_Job]> {
  let summary = "Merges the cores' moments into the table that applies a GroupNorm";
  let arguments = (ins Tile_MomentsType:$moments, StaticShapeTensorOf<[BF16, F32]>:$gamma,
                       StaticShapeTensorOf<[BF16, F32]>:$beta, I64Attr:$groups, F32Attr:$epsilon);
  let results = (outs Tile_TableType:$result);
}

def Tile_RegridOp : Tile_Op<"regrid", [Tile_Job]> {
  let summary = "Copies pixels, in reading order, into rows of another width";
  let arguments = (ins Tile_Bf16Grid:$input);
  let results = (outs Tile_Bf16Grid:$result);
}

def Tile_GatherOp : Tile_Op<"gather", [Tile_Job]> {
  let summary = "Copies rows and columns, which are listed as the runs of ops/index_runs.h";
  let arguments = (ins Tile_Bf16Grid:$input, DenseI64ArrayAttr:$rows, DenseI64ArrayAttr:$columns);
  let results = (outs Tile_Bf16Grid:$result);
}
