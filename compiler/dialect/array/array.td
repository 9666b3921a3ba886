include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Array_Dialect : Dialect {
  let name = "array";
  let cppNamespace = "::npuvae::array";
  let summary = "What the instruction stream does to the tiles of the array";
  let description = [{
    Descriptors, locks, task queues and core scripts, with tiles and offsets computed by `arith`
    inside `scf.for` and `scf.if`. The loops are never unrolled as IR: the verifier and the emitter
    walk them. Addresses, lengths and steps of descriptors are in words, as in the registers.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def Array_BufferType : TypeDef<Array_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "A range of one of the run's host buffers";
}

class Array_Enum<string name, list<string> names> : I32EnumAttr<name, name,
    !foreach(i, !range(names), I32EnumAttrCase<names[i], i, !tolower(names[i])>)> {
  let cppNamespace = "::npuvae::array";
}

// These mirror device::Direction, overlay::Argument and core::Fifo, which array.cpp asserts.
def Array_Direction : Array_Enum<"Direction", ["S2MM", "MM2S"]>;
def Array_Argument : Array_Enum<"Argument", ["Input", "Output", "Scratch", "Weights"]>;
def Array_Fifo : Array_Enum<"Fifo", ["Activations", "Weights", "Results"]>;

class Array_Struct<string name, string spelling, string meaning, dag fields>
    : AttrDef<Array_Dialect, name> {
  let mnemonic = spelling;
  let summary = meaning;
  let parameters = fields;
  let assemblyFormat = "`<` struct(params) `>`";
}

defvar Array_OrZero = DefaultValuedParameter<"int64_t", "0">;

def Array_HostLayoutAttr : Array_Struct<"HostLayout", "host_layout", "A device::HostLayout",
    (ins Array_OrZero:$bufferBytes, Array_OrZero:$firstByte, Array_OrZero:$pixelsPerRow,
         Array_OrZero:$rowBytes, Array_OrZero:$channelsPerPlane, Array_OrZero:$planeBytes,
         Array_OrZero:$lowPartBytes)> {
  let builders = [AttrBuilder<(ins "const ::npuvae::device::HostLayout &":$layout)>];
  let extraClassDeclaration = "::npuvae::device::HostLayout layout() const;";
}

def Array_HostLayoutsAttr : Array_Struct<"HostLayouts", "host_layouts",
    "The tensors that lie side by side in one host buffer",
    (ins ArrayRefParameter<"HostLayoutAttr">:$layouts)> {
  let assemblyFormat = "$layouts";
}

def Array_DimensionAttr : Array_Struct<"Dimension", "dimension",
    "A descriptor takes `wrap` steps along this, or ends by its length if there is no wrap",
    (ins Array_OrZero:$wrap, "int64_t":$step)>;

def Array_DimensionsAttr : ArrayOfAttr<Array_Dialect, "Dimensions", "dimensions", "DimensionAttr">;

def Array_IterationAttr : Array_Struct<"Iteration", "iteration",
    "Each run of a descriptor starts one step further on, until it wraps",
    (ins "int64_t":$wrap, "int64_t":$step, Array_OrZero:$current)>;

def Array_LockUseAttr : Array_Struct<"LockUse", "lock_use", "What a descriptor adds to a lock",
    (ins "int64_t":$lock, "int64_t":$value)>;

def Array_RingAttr : Array_Struct<"Ring", "ring", "Slots in a core's memory, one after the other",
    (ins "int32_t":$address, "int32_t":$slotBytes, "int32_t":$slots)>;

class Array_Interface<string name, string meaning, list<Interface> bases = []>
    : OpInterface<name, bases> {
  let cppNamespace = "::npuvae::array";
  let description = meaning;
}

def Array_OnTile : Array_Interface<"TileOpInterface", "An op that acts on one tile."> {
  let methods = [InterfaceMethod<"", "::mlir::Value", "getColumn">,
                 InterfaceMethod<"", "::mlir::Value", "getRow">];
}

def Array_OnChannel
    : Array_Interface<"ChannelOpInterface", "An op that acts on a DMA channel.", [Array_OnTile]> {
  let methods = [InterfaceMethod<"", "::npuvae::array::Direction", "getDirection">,
                 InterfaceMethod<"", "uint32_t", "getChannel">];
}

def Array_OnLock : Array_Interface<"LockOpInterface", "An op that acts on a lock.", [Array_OnTile]> {
  let methods = [InterfaceMethod<"", "uint32_t", "getLock">,
                 InterfaceMethod<"", "uint32_t", "getValue">];
}

class Array_Op<string mnemonic, list<Trait> traits = []> : Op<Array_Dialect, mnemonic, traits>;

def Array_ProgramOp : Array_Op<"program", [IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "The decoding of one image";
  let arguments = (ins Array_HostLayoutsAttr:$inputs, Array_HostLayoutsAttr:$outputs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "`input` $inputs `output` $outputs attr-dict-with-keyword $bodyRegion";
}

def Array_BufferOp : Array_Op<"buffer", [HasParent<"ProgramOp">]> {
  let summary = "Bytes of a host buffer, at an offset that --array-place-buffers chooses";
  let description = [{
    An input or output has its offset from the start, since the program's layouts count on it.
    A range of the weights holds `data`, followed by zeros. `shape` and `format` say for people
    what tensor it holds, and `placement` has the fields of its `device::Placement`.

    ```mlir
    %x = array.buffer scratch bytes 65536 at 4096
    ```
  }];
  let arguments = (ins Array_Argument:$argument, I64Attr:$bytes, OptionalAttr<I64Attr>:$offset,
                       OptionalAttr<AnyAttr>:$data, OptionalAttr<DenseI64ArrayAttr>:$shape,
                       OptionalAttr<StrAttr>:$format, OptionalAttr<DenseI64ArrayAttr>:$placement);
  let results = (outs Array_BufferType:$result);
  let assemblyFormat = "$argument `bytes` $bytes (`at` $offset^)? attr-dict";
  let hasVerifier = 1;
}

def Array_JobOp : Array_Op<"job",
    [AttrSizedOperandSegments, HasParent<"ProgramOp">, NoTerminator, SingleBlock]> {
  let summary = "Work that starts and ends with the array idle, so that a run may end after it";
  let description = [{
    `cycles` is the cost model's estimate. The rest is for people, and becomes a `device::Layer`.
  }];
  let arguments = (ins Variadic<Array_BufferType>:$reads, Variadic<Array_BufferType>:$writes,
                       I64Attr:$cycles, DefaultValuedStrAttr<StrAttr, "">:$kind,
                       DefaultValuedStrAttr<StrAttr, "">:$tactic,
                       DefaultValuedAttr<I64Attr, "0">:$macs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    (`reads` $reads^)? (`writes` $writes^)? `cycles` $cycles attr-dict-with-keyword $bodyRegion
  }];
}

def Array_SetUpOp : Array_Op<"set_up", [HasParent<"JobOp">, NoTerminator, SingleBlock]> {
  let summary = "Prepares memtiles and cores for a phase, and sets nothing moving";
  let description = [{
    It holds descriptors, locks, scripts and tasks that loop, which all wait for a shim's task or a
    core's script to start. So the emitter may issue each in the lull of an earlier phase, once
    nothing uses what it overwrites. A phase must set up all that it uses, but for the preamble's
    part.
  }];
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "attr-dict-with-keyword $bodyRegion";
}

def Array_LullOp : Array_Op<"lull", [HasParent<"JobOp">]> {
  let summary = "The firmware has queued all of a phase, and would now wait about this long";
  let description = [{
    Every phase has one, between its set-up and its last waits.
  }];
  let arguments = (ins I64Attr:$cycles);
  let assemblyFormat = "`cycles` $cycles attr-dict";
}

class Array_TileOp<string mnemonic, dag more, string format, list<Trait> traits = []>
    : Array_Op<mnemonic, !listconcat([Array_OnTile], traits)> {
  let arguments = !con((ins Index:$column, Index:$row), more);
  let assemblyFormat = "` ` `(` $column `,` $row `)` " # format;
}

class Array_ChannelOp<string mnemonic, dag more = (ins), string format = "">
    : Array_TileOp<mnemonic, !con((ins Array_Direction:$direction, I32Attr:$channel), more),
                   "$direction $channel " # format # " attr-dict", [Array_OnChannel]>;

class Array_LockOp<string mnemonic>
    : Array_TileOp<mnemonic, (ins I32Attr:$lock, I32Attr:$value), "$lock `=` $value attr-dict",
                   [Array_OnLock]>;

def Array_SetLockOp : Array_LockOp<"set_lock"> {
  let summary = "Sets a lock's value";
}

def Array_AwaitLockOp : Array_LockOp<"await_lock"> {
  let summary = "Waits until a lock has this value";
}

def Array_DescriptorOp : Array_TileOp<"descriptor",
    (ins Index:$id, Optional<Index>:$next, Optional<Array_BufferType>:$buffer,
         Optional<Index>:$byteOffset, DefaultValuedAttr<I64Attr, "0">:$address, I64Attr:$length,
         OptionalAttr<Array_DimensionsAttr>:$dimensions,
         OptionalAttr<Array_IterationAttr>:$iteration, OptionalAttr<Array_LockUseAttr>:$acquire,
         OptionalAttr<Array_LockUseAttr>:$release), [{
      $id (`next` $next^)? (`on` $buffer^ `[` $byteOffset `]`)? (`address` $address^)?
      `length` $length (`dimensions` $dimensions^)? (`iteration` $iteration^)?
      (`acquire` $acquire^)? (`release` $release^)? attr-dict
    }], [AttrSizedOperandSegments]> {
  let summary = "Writes a buffer descriptor";
  let description = [{
    A shim's descriptor lies `on` a buffer; the others have an `address`. `dimensions` go from the
    innermost outward, and the outermost has no wrap.

    ```mlir
    array.descriptor (%column, %c0) %id on %x[%offset] length 4096
        dimensions [<wrap = 256, step = 1>, <step = 1024>]
    ```
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$column, "::mlir::Value":$row, "::mlir::Value":$id,
                   "::mlir::Value":$next, "::mlir::Value":$buffer, "::mlir::Value":$byteOffset,
                   "const ::npuvae::device::Descriptor &":$fields)>
  ];
  let extraClassDeclaration = [{
    /// All but the link to the next descriptor.
    ::npuvae::device::Descriptor fields();
  }];
  let hasVerifier = 1;
}

def Array_PushOp : Array_ChannelOp<"push", (ins Index:$descriptor, I32Attr:$runs, UnitAttr:$token),
                                   "`descriptor` $descriptor `runs` $runs"> {
  let summary = "Queues a task: the chain that starts at a descriptor, run some number of times";
}

def Array_AwaitOp : Array_ChannelOp<"await"> {
  let summary = "Waits for the channel's oldest task that issues a token";
}

def Array_ResetOp : Array_ChannelOp<"reset"> {
  let summary = "Drops the tasks of a core's or memtile's channel, which ends a looping chain";
}

def Array_ScriptOp : Array_TileOp<"script",
    (ins OptionalAttr<Array_RingAttr>:$activationRing, OptionalAttr<Array_RingAttr>:$weightRing,
         OptionalAttr<Array_RingAttr>:$resultRing), [{
      (`activations` $activationRing^)? (`weights` $weightRing^)? (`results` $resultRing^)?
      attr-dict-with-keyword $bodyRegion
    }], [NoTerminator, SingleBlock]> {
  let summary = "Writes a core's script";
  let description = [{
    The body runs on the core, and values from outside it are constants there. The script has
    the rings that the op names.
  }];
  let regions = (region SizedRegion<1>:$bodyRegion);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$column, "::mlir::Value":$row,
                   "const ::npuvae::core::ScriptHeader &":$header)>
  ];
  let extraClassDeclaration = [{
    ::npuvae::core::ScriptHeader header();
  }];
}

def Array_InScript : PredOpTrait<"it lies in an array.script",
                                 CPred<"$_op.getParentOfType<ScriptOp>() != nullptr">>;

def Array_TakeOp : Array_Op<"take", [Array_InScript]> {
  let summary = "Waits for a ring's next slot and gives its address";
  let arguments = (ins Array_Fifo:$fifo);
  let results = (outs Index:$address);
  let assemblyFormat = "$fifo attr-dict";
}

def Array_GiveOp : Array_Op<"give", [Array_InScript]> {
  let summary = "Hands a ring's oldest taken slot to the DMA";
  let arguments = (ins Array_Fifo:$fifo);
  let assemblyFormat = "$fifo attr-dict";
}

def Array_KernelOp : Array_Op<"kernel", [Array_InScript]> {
  let summary = "Calls a kernel of npu_kernels/kernels.h";
  let description = [{
    ```mlir
    %0 = array.kernel "addPiece"(%piece, %addend)
    ```
  }];
  let arguments = (ins StrAttr:$kernel, Variadic<Index>:$arguments);
  let results = (outs Index:$result);
  let assemblyFormat = "$kernel `(` $arguments `)` attr-dict";
  let hasVerifier = 1;
}
