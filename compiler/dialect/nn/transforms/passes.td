include "mlir/Pass/PassBase.td"

class Nn_Pass<string name> : Pass<name, "::mlir::func::FuncOp">;

def Uint8OutputsPass : Nn_Pass<"nn-uint8-outputs"> {
  let summary = "Leaves a final conversion to uint8 to the host";
  let description = [{
    Removes each `nn.to_uint8` that only outputs marked `nn.uint8` read. An `nn.round` before it goes
    too, and those outputs gain `nn.rounded`. Reshapes, transposes and gathers may lie between the
    two, and so may a clip to whole numbers.
  }];
}

def CodebookInputsPass : Nn_Pass<"nn-codebook-inputs"> {
  let summary = "Turns a vector quantiser at an input into nn.nearest_code";
  let description = [{
    Finds each `nn.look_up` by the `nn.arg_min` of distances that are a matrix product of an input's
    rows and a constant, plus a constant for each code and anything that all codes share. So it takes
    the squared distance in either form, and its root. The input may be scaled and shifted first.
    The straight-through estimator `z + (q - z)` becomes `q`.
  }];
}

def ComposeGathersPass : Nn_Pass<"nn-compose-gathers"> {
  let summary = "Makes one nn.gather of the ways in which exporters pick from an axis";
  let description = [{
    A concat of slices of one tensor, which is how TorchScript pads circularly, becomes a gather.
    Repeating along an axis of extent 1 that a reshape then merges with another becomes a gather
    along that one.
  }];
}

def RecognizeNormalizePass : Nn_Pass<"nn-recognize-normalize"> {
  let summary = "Turns (x - mean) / sqrt(variance + epsilon) into nn.normalize";
  let description = [{
    ONNX Runtime's optimizer spells GroupNormalization out this way. The variance may be the mean
    squared deviation, or the mean square less the squared mean. An RMS norm has no mean, and may
    divide by the length of x, with a floor. The axes may be any, and are moved to the end.
  }];
}

def RecognizeLinearAttentionPass : Nn_Pass<"nn-recognize-linear-attention"> {
  let summary = "Turns an attention with ReLU in place of the softmax into nn.linear_attention";
  let description = [{
    Takes `Q (K' [V 1])` divided by its last column, and `Q K'` divided by the sums of its rows and
    multiplied by `V`. The tokens may be rows or columns, and the divisor may have an epsilon. The
    op has one head and a batch of all the matrices, until `nn-channels-last` finds the heads.
  }];
}

def FoldPadsPass : Nn_Pass<"nn-fold-pads"> {
  let summary = "Adds the zeros around a convolution's input to its own padding";
}

def SplitFramesPass : Nn_Pass<"nn-split-frames"> {
  let summary = "Makes each frame of a video a tensor of its own";
  let description = [{
    Starts from each `nn.gather` that is marked `nn.picks_frames`, and follows those frames through
    every op, also where a reshape folds them into the batch or trades them for channels. Each op is
    then written once for each frame that is used. Slices, gathers, concats and padding of whole
    frames leave no op.

    A convolution whose channels come from several frames becomes a sum with one term for each.
    A frame of zeros has no term, and a repeated one has its weights added up. Equal weights are one
    attribute. Arguments and results become one for each frame, with the attributes of `nn/ports.h`.
    A norm, softmax or product that looks across frames becomes `nn.unsupported`.
  }];
}

def ChannelsLastPass : Nn_Pass<"nn-channels-last"> {
  let summary = "Puts every activation's channels last, and removes reshapes and transposes";
  let description = [{
    Expects primitive ops. Follows where each reshape and transpose sends the elements, and asks
    of every other op what it does to the underlying image. So it finds, whatever the spelling:

    - `nn.group_norm`, where `nn.normalize` spans all pixels of a run of channels;
    - `nn.affine`, where a constant varies only with the channel;
    - `nn.linear`, where a constant matrix mixes only channels;
    - the two products of a one-headed attention, and the heads of a linear one;
    - a grouped `nn.conv`, for a pixel unshuffle or a mean over a few channels and pixels;
    - `nn.gather_pixels`, where a slice or a gather runs along the rows or the columns;
    - `nn.gather` and `nn.concat` on the last axis, where they run along the channels;
    - `nn.depth_to_space`, where reshapes and transposes shuffle pixels for a later layer.

    Afterwards each activation is an image `[batch, height, width, channels]` or tokens
    `[batch, count, channels]`, and `nn.reshape` only turns one into the other. Arguments and results
    gain the attributes of `nn/ports.h`, which say how the model's own tensors view them.
    An op with no such meaning becomes `nn.unsupported`.
  }];
}

def RecognizeGatesPass : Nn_Pass<"nn-recognize-gates"> {
  let summary = "Turns x times a gate of x, such as x * sigmoid(x), into one nn.pointwise";
}

def ScaleQueriesPass : Nn_Pass<"nn-scale-queries"> {
  let summary = "Moves the scale factors of an attention to its queries";
  let description = [{
    Exporters put 1/sqrt(depth) on the scores, on the keys, or half on either operand. Once it is
    on the queries, `nn-fuse` folds it into their projection.
  }];
}

def FusePass : Nn_Pass<"nn-fuse"> {
  let summary = "Folds ops into the layer before them";
  let description = [{
    An affine goes into the constants of a convolution, linear, group norm or affine that nothing
    else reads, and SiLU into such a group norm. A gather of a projection's channels becomes a
    narrower projection, and a 1x1 convolution that is read as tokens becomes a linear. Affines that
    change nothing go away. The layer's location gains that of each op folded into it.

    Afterwards no `nn.depth_to_space` is channel-major: the convolution before it writes its
    channels in the other order. Where there is none, a 1x1 convolution is added to do that. One
    that only spreads copies of each channel becomes an upsampling.
  }];
}

def SplitChannelsPass : Nn_Pass<"nn-split-channels"> {
  let summary = "Keeps apart the channels that a model joins only to pick them out again";
  let description = [{
    Where gathers share out the channels of a grouped convolution or of a function of each element,
    each gets a copy of that layer. So gathers move up, through concats too, until they meet a
    projection, which `nn-fuse` then narrows. Projections of one tensor that a concat joins become
    one first. A linear attention of concats becomes one for each part, and takes in its ReLUs.
  }];
}

def LowerMovesPass : Nn_Pass<"nn-lower-moves"> {
  let summary = "Leaves only those rearrangements that the op list has";
  let description = [{
    A convolution of a concat becomes a sum of convolutions, and one of gathered channels takes the
    gather into its weights. Any other gather or concat of channels becomes products with zeros and
    ones, marked `nn.only_moves`. So do an attention's values, unless they have a projection of their
    own. Gathers of pixels in a row become one, and an enlargement is an `nn.upsample` exactly if it
    is by one power of two. A convolution takes in a pixel unshuffle before it, and so gains a stride.
  }];
}

def CheckLowerablePass : Nn_Pass<"nn-check-lowerable"> {
  let summary = "Reports every op that the dd dialect has no counterpart for";
}

def QuantizePass : Nn_Pass<"nn-quantize"> {
  let summary = "Decides the number format of every operand";
  let description = [{
    Runs after all folding, and marks each layer with the attributes of passes.h. The lowering then
    rounds each weight once, as marked. It looks at the graph and its shapes, and at names only to
    find the nodes that the user asks for.

    `plain` marks nothing. `standard` splits the products that the input reaches first, if that is
    nearly free, those that only move values, and attention's scores. It keeps
    gamma and beta exact, and keeps the low part of
    weights that an upsampling will be folded into. `full` splits the operands of every product.
  }];
  let options = [
    Option<"precision", "precision", "::npuvae::compiler::Precision",
           "::npuvae::compiler::Precision::Standard", "Which layers to raise", [{::llvm::cl::values(
             clEnumValN(::npuvae::compiler::Precision::Plain, "plain", "None"),
             clEnumValN(::npuvae::compiler::Precision::Standard, "standard", "The nearly free"),
             clEnumValN(::npuvae::compiler::Precision::Full, "full", "All"))}]>,
    ListOption<"preciseNodes", "precise", "std::string", "ONNX nodes whose layers are raised too">,
  ];
}

def CenterKeysPass : Nn_Pass<"nn-center-keys"> {
  let summary = "Takes out of an attention's keys what all of them share";
  let description = [{
    A vector that is added to every key adds one number to all of a query's scores, which the
    softmax ignores. It only uses up bits. So the keys' bias becomes what cancels the constant part
    of their input. This is done where `nn-quantize` has split the scores.
  }];
}
