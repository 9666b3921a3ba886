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
}

def Array_BufferType : TypeDef<Array_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "A range of one of the run's host buffers";
}

class Array_Enum<string name, list<string> names> : I32EnumAttr<name, name,
    !foreach(i, !range(names), I32EnumAttrCase<names[i], i, !tolower(names[i])>)> {
  let cppNamespace = "::npuvae::array";
}

// In the order of device::Direction, overlay::Argument and core::Fifo.
def Array_Direction : Array_Enum<"Direction", ["S2MM", "MM2S"]>;
def Array_Argument : Array_Enum<"Argument", ["Input", "Output", "Scratch", "Weights"]>;
def Array_Fifo : Array_Enum<"Fifo", ["Activations", "Weights", "Results"]>;

class Array_Op<string mnemonic, list<Trait> traits = []> : Op<Array_Dialect, mnemonic, traits>;

class Array_Count<int count> : ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<count>]>;

def Array_ProgramOp : Array_Op<"program", [IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "The decoding of one image";
  let description = [{
    `input` and `output` are the fields of a `device::HostLayout`, in order.
  }];
  let arguments = (ins Array_Count<6>:$input, Array_Count<6>:$output);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "`input` $input `output` $output attr-dict-with-keyword $bodyRegion";
}

def Array_BufferOp : Array_Op<"buffer", [HasParent<"ProgramOp">]> {
  let summary = "Bytes of a host buffer, at an offset that --array-place-buffers chooses";
  let description = [{
    A range of the weights holds `data`, followed by zeros. `shape` and `format` say for people
    what tensor it holds.

    ```mlir
    %x = array.buffer scratch bytes 65536 at 4096
    ```
  }];
  let arguments = (ins Array_Argument:$argument, I64Attr:$bytes, OptionalAttr<I64Attr>:$offset,
                       OptionalAttr<AnyAttr>:$data, OptionalAttr<DenseI64ArrayAttr>:$shape,
                       OptionalAttr<StrAttr>:$format);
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

class Array_TileOp<string mnemonic, dag more, string format, list<Trait> traits = []>
    : Array_Op<mnemonic, traits> {
  let arguments = !con((ins Index:$column, Index:$row), more);
  let assemblyFormat = "` ` `(` $column `,` $row `)` " # format;
}

class Array_ChannelOp<string mnemonic, dag more = (ins), string format = "">
    : Array_TileOp<mnemonic, !con((ins Array_Direction:$direction, I32Attr:$channel), more),
                   "$direction $channel " # format # " attr-dict">;

class Array_LockOp<string mnemonic>
    : Array_TileOp<mnemonic, (ins I32Attr:$lock, I32Attr:$value), "$lock `=` $value attr-dict">;

def Array_SetLockOp : Array_LockOp<"set_lock"> {
  let summary = "Sets a lock's value";
}

def Array_AwaitLockOp : Array_LockOp<"await_lock"> {
  let summary = "Waits until a lock has this value";
}

def Array_DescriptorOp : Array_TileOp<"descriptor",
    (ins Index:$id, Optional<Index>:$next, Optional<Array_BufferType>:$buffer,
         Optional<Index>:$byteOffset, DefaultValuedAttr<I64Attr, "0">:$address, I64Attr:$length,
         OptionalAttr<DenseI64ArrayAttr>:$wraps, OptionalAttr<DenseI64ArrayAttr>:$steps,
         OptionalAttr<Array_Count<3>>:$iteration, OptionalAttr<Array_Count<2>>:$acquire,
         OptionalAttr<Array_Count<2>>:$release),
    "$id (`next` $next^)? (`on` $buffer^ `[` $byteOffset `]`)? attr-dict",
    [AttrSizedOperandSegments]> {
  let summary = "Writes a buffer descriptor";
  let description = [{
    A shim's descriptor lies `on` a buffer; the others have an `address`. `wraps` and `steps` go
    from the innermost dimension outward, and the outermost has no wrap. `iteration` is the count,
    the step and the current index; `acquire` and `release` are a lock and a value.

    ```mlir
    array.descriptor (%column, %c0) %id on %x[%offset]
        {length = 4096 : i64, wraps = array<i64: 256>, steps = array<i64: 1, 1024>}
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

def Array_ScriptOp : Array_TileOp<"script", (ins Array_Count<9>:$rings),
    "`rings` $rings attr-dict-with-keyword $bodyRegion", [NoTerminator, SingleBlock]> {
  let summary = "Writes a core's script";
  let description = [{
    The body runs on the core, and values from outside it are constants there. `rings` gives the
    address, slot size and slot count of the activation, weight and result rings.
  }];
  let regions = (region SizedRegion<1>:$bodyRegion);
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
