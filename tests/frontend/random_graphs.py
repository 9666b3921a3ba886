"""Draws small ONNX models from the accepted ops."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 21
MOST_PIXELS = 1500
ACTIVATIONS = ["Relu", "LeakyRelu", "Elu", "Tanh", "Sigmoid", "HardSigmoid", "HardSwish", "Gelu"]


class RandomGraph:
    """Each method whose name starts with `draw_` adds a layer to an image, or gives None."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        shape = (self.pick(1, 1, 2), self.some_channels(), self.up_to(12) + 2, self.up_to(36) + 2)
        self.shapes = {"x": shape}
        self.input = self.random.standard_normal(shape, np.float32)
        self.images = ["x"]
        layers = [getattr(self, name) for name in dir(self) if name.startswith("draw_")]
        layers += 4 * [self.draw_conv] + 2 * [self.draw_activation, self.draw_binary]
        for _ in range(self.up_to(8) + 1):
            while not (image := self.pick(*layers)(self.images[-1])):
                pass
            self.images.append(image)

    def model(self):
        ports = [[self.declare(name)] for name in ("x", self.images[-1])]
        graph = helper.make_graph(self.nodes, "random", *ports, self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10
        )

    def declare(self, name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, self.shapes[name])

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def up_to(self, most):
        return int(self.random.integers(most)) + 1

    def some_channels(self):
        return self.pick(self.up_to(70) + 2, 8 * self.up_to(9))

    def divisor_of(self, number):
        return self.pick(*[part for part in range(1, number + 1) if number % part == 0])

    def normal(self, *shape, mean=0.0, deviation=1.0):
        return self.random.normal(mean, deviation, shape)

    def op(self, kind, *inputs, **attributes):
        """An input that is no name becomes a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{kind}{len(self.nodes)}"
        node = helper.make_node(kind, names, [name], name, **attributes)
        self.nodes.append(node)
        graph = helper.make_graph(self.nodes, "so far", [self.declare("x")], [], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        found = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.value_info
        extents = next((v.type.tensor_type.shape.dim for v in found if v.name == name), [])
        self.shapes[name] = tuple(extent.dim_value for extent in extents) or self.shapes[names[0]]
        return name

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def has_room(self, x, factor):
        return self.shapes[x][2] * self.shapes[x][3] * factor <= MOST_PIXELS

    def per_channel(self, x, **options):
        return self.normal(self.pick(1, self.shapes[x][1]), 1, 1, **options)

    def scale_and_shift(self, x):
        channels = self.shapes[x][1]
        return self.normal(channels, mean=1, deviation=0.3), self.normal(channels)

    def channels_last(self, x, function):
        moved = function(self.op("Transpose", x, perm=[0, 2, 3, 1]))
        return self.op("Transpose", moved, perm=[0, 3, 1, 2])

    def project(self, x, outputs):
        depth = self.shapes[x][-1]
        product = self.op("MatMul", x, self.normal(depth, outputs, deviation=depth**-0.5))
        return self.op("Add", product, self.normal(outputs, deviation=0.2))

    def draw_conv(self, x):
        _, channels, *extents = self.shapes[x]
        groups, outputs = 1, self.pick(channels, self.some_channels())
        side = self.pick(1, 3, 3)
        kernel, options = [side, side], {"pads": 4 * [side // 2]}
        if self.up_to(3) == 1:
            groups = self.divisor_of(channels)
            outputs = groups * self.up_to(max(70 // groups, 1))
            kernel = [self.up_to(min(5, extent)) for extent in extents]
            options = {
                "pads": [self.up_to(taps) - 1 for taps in 2 * kernel],
                "strides": [self.up_to(2), self.up_to(3)],
                "dilations": [
                    self.up_to(2 if 2 * k <= n else 1) for k, n in zip(kernel, extents, strict=True)
                ],
            }
        shape = (outputs, channels // groups, *kernel)
        weights = self.normal(*shape, deviation=np.prod(shape[1:]) ** -0.5)
        bias = self.normal(outputs, deviation=0.2)
        return self.op("Conv", x, weights, bias, group=groups, **options)

    def draw_transposed_conv(self, x):
        side, channels = self.pick(2, 3, 4), self.shapes[x][1]
        weights = self.normal(channels, self.some_channels(), side, side, deviation=channels**-0.5)
        pads = 4 * [(side - 1) // 2]
        return self.has_room(x, 4) and self.op(
            "ConvTranspose", x, weights, strides=[2, 2], pads=pads
        )

    def draw_pixel_shuffle(self, x):
        fits = self.shapes[x][1] % 4 == 0 and self.has_room(x, 4)
        return fits and self.op("DepthToSpace", x, blocksize=2, mode=self.pick("DCR", "CRD"))

    def draw_resize(self, x):
        down, across = self.pick((2, 2), (2, 2), (3, 1), (1, 2))
        mode = self.pick("nearest", "nearest", "linear")
        fits = self.has_room(x, down * across)
        return fits and self.op("Resize", x, "", [1.0, 1, down, across], mode=mode)

    def draw_pad(self, x):
        top, left, bottom, right = (self.up_to(min(3, n)) - 1 for n in 2 * self.shapes[x][2:])
        mode = self.pick("constant", "reflect", "edge", "wrap")
        return self.op("Pad", x, [0, 0, top, left, 0, 0, bottom, right], mode=mode)

    def draw_slice(self, x):
        axis = self.up_to(3)
        extent = self.shapes[x][axis]
        start, end, step = self.pick((1, extent, 1), (0, extent, 2), (-1, -extent - 1, -1))
        return extent > 5 and self.op("Slice", x, [start], [end], [axis], [step])

    def draw_gather(self, x):
        picked = self.random.integers(self.shapes[x][1], size=self.some_channels())
        return self.op("Gather", x, picked, axis=1)

    def draw_concat(self, x):
        alike = [name for name in self.images if self.shapes[name][2:] == self.shapes[x][2:]]
        return self.shapes[x][1] < 100 and self.op("Concat", self.pick(*alike), x, axis=1)

    def draw_activation(self, x):
        return self.op(self.pick(*ACTIVATIONS), x)

    def draw_silu(self, x):
        return self.op("Mul", x, self.op("Sigmoid", x))

    def draw_clip(self, x):
        return self.op("Clip", x, self.pick("", -1.0), 1.5)

    def draw_exp(self, x):
        return self.op("Exp", self.op("Tanh", x))

    def draw_arithmetic(self, x):
        kind = self.pick("Add", "Sub", "Mul", "Div", "PRelu", "Min", "Max")
        mean, deviation = (2, 0.3) if kind == "Div" else (0, 1)
        return self.op(kind, x, self.per_channel(x, mean=mean, deviation=deviation))

    def draw_binary(self, x):
        alike = [name for name in self.images[:-1] if self.shapes[name] == self.shapes[x]]
        kind = self.pick("Add", "Add", "Sub", "Mul", "Max")
        return alike and self.op(kind, *self.random.permutation([x, self.pick(*alike)]).tolist())

    def draw_sum_of_convs(self, x):
        channels = self.shapes[x][1]

        def conv(image):
            weights = self.normal(channels, channels, 3, 3, deviation=(18 * channels) ** -0.5)
            return self.op("Conv", image, weights, pads=[1, 1, 1, 1])

        return self.op("Add", conv(x), conv(self.draw_silu(x)))

    def draw_batch_norm(self, x):
        mean, spread = self.scale_and_shift(x)
        return self.op("BatchNormalization", x, *self.scale_and_shift(x), mean, 0.5 + spread**2)

    def draw_group_norm(self, x):
        groups = self.divisor_of(self.shapes[x][1])
        if groups == self.shapes[x][1]:
            return self.op("InstanceNormalization", x, *self.scale_and_shift(x))
        return self.op("GroupNormalization", x, *self.scale_and_shift(x), num_groups=groups)

    def draw_rms_norm(self, x):
        return self.op("Div", x, self.op("Clip", self.op("ReduceL2", x, [1]), 1e-12))

    def draw_layer_norm(self, x):
        parameters = self.scale_and_shift(x)
        return self.channels_last(x, lambda t: self.op("LayerNormalization", t, *parameters))

    def draw_softmax(self, x):
        return self.op("Softmax", x, axis=1)

    def draw_linear(self, x):
        return self.channels_last(x, lambda t: self.project(t, self.some_channels()))

    def draw_attention(self, x):
        batch, channels, *_ = self.shapes[x]
        tokens = self.op("Transpose", self.op("Reshape", x, [batch, channels, -1]), perm=[0, 2, 1])
        queries, keys, values = (self.project(tokens, channels) for _ in range(3))
        scores = self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 2, 1]))
        shares = self.op("Softmax", self.op("Mul", scores, channels**-0.5))
        mixed = self.op("Transpose", self.op("MatMul", shares, values), perm=[0, 2, 1])
        return self.op("Add", x, self.op("Reshape", mixed, self.shapes[x]))
