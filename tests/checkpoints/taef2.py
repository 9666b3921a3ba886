"""A narrow TAEF2 decoder with random weights. diffusers has no class for it."""

import numpy as np
import onnx
from onnx import numpy_helper

from harness import noise

LATENT_CHANNELS, WIDTH = 32, 8


def make_taef2():
    """Gives the tensors as its author names them, and the same decoder as a serialised model."""
    tensors, nodes = {}, []

    def add(op, *inputs):
        nodes.append(f"t{len(nodes)} = {op}({', '.join(inputs)})")
        return f"t{len(nodes) - 1}"

    def weight(name, *shape):
        tensors[name] = noise(*shape, seed=len(tensors)) / np.float32(np.prod(shape[1:]) ** 0.5)
        return f'"{name}"'

    def conv(name, x, inputs=WIDTH, outputs=WIDTH, side=3, has_bias=True):
        kernel = weight(f"{name}.weight", outputs, inputs, side, side)
        bias = [weight(f"{name}.bias", outputs)] if has_bias else []
        return add(f"Conv<pads={[side // 2] * 4}>", x, kernel, *bias)

    def pool(name, x):
        wide = conv(f"{name}.0", x, outputs=4 * WIDTH, side=1, has_bias=False)
        affine = [weight(f"{name}.1.{part}", 4 * WIDTH) for part in ("weight", "bias")]
        wide = add("Relu", add("GroupNormalization<num_groups=4>", wide, *affine))
        return add("Add", x, conv(f"{name}.3", wide, inputs=4 * WIDTH, side=1, has_bias=False))

    def block(name, x):
        inner = add("Relu", conv(f"{name}.conv.2", add("Relu", conv(f"{name}.conv.0", x))))
        return add("Relu", add("Add", conv(f"{name}.conv.4", inner), x))

    x = add("Mul", add("Tanh", add("Div", "x", "three")), "three")
    x = add("Relu", conv(1, x, inputs=LATENT_CHANNELS))
    for first in (3, 8, 13):
        for index in range(first, first + 3):
            x = block(index, pool(f"{index}.pool", x) if first == 3 else x)
        x = conv(first + 4, add("Resize", x, '""', "twice"), has_bias=False)
    picture = conv(19, block(18, x), outputs=3)

    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21]>
        taef2 (float[1,{LATENT_CHANNELS},h,w] x) => (float[] {picture})
        <float three = {{3}}, float[4] twice = {{1, 1, 2, 2}}> {{ {" ".join(nodes)} }}"""
    )
    model.graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in tensors.items())
    return tensors, model.SerializeToString()
