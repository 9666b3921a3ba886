"""The number formats of docs/numerics.md at `plain` precision, around any PyTorch call.

    exact = vae.decode(latent).sample
    rounded = emulate(lambda z: vae.decode(z).sample, latent)
    print(snr(exact, rounded))

It shares no code with npuvae, so it tells what error the formats alone account for.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Result = TypeVar("Result")

BLOCK = 8
MANTISSA_BITS = 7

# These go by name, since PyTorch has most of them as a function, a method and an operator.
CONVOLUTIONS = {"conv1d", "conv2d", "conv3d"}
MATRIX_PRODUCTS = {"matmul", "bmm", "mm"}
OTHER_PRODUCTS = {"addmm", "baddbmm", "einsum", "tensordot"}
NORMS = {"group_norm", "instance_norm", "layer_norm", "normalize", "rms_norm", "softmax"}
ACTIVATIONS = {"elu", "exp", "gelu", "hardswish", "leaky_relu", "prelu", "sigmoid", "silu", "tanh"}
ARITHMETIC = {"add", "sub", "mul", "div"}


def bf16(values: torch.Tensor) -> torch.Tensor:
    return values.bfloat16().float()


def bfp16(values: torch.Tensor, axis: int) -> torch.Tensor:
    """Each run of eight finite values along `axis` shares the exponent of its largest."""
    rows = values.float().movedim(axis, -1)
    length = rows.shape[-1]
    blocks = functional.pad(rows, (0, -length % BLOCK)).unflatten(-1, (-1, BLOCK))
    largest = blocks.abs().amax(-1, keepdim=True).clamp(min=torch.finfo(torch.float32).tiny)
    step = torch.exp2((torch.frexp(largest).exponent - MANTISSA_BITS).float())
    overflows = (blocks / step).round().amax(-1, keepdim=True) == 2**MANTISSA_BITS
    step = torch.where(overflows, 2 * step, step)
    return ((blocks / step).round() * step).flatten(-2)[..., :length].movedim(-1, axis)


def operand(activation: torch.Tensor, axis: int) -> torch.Tensor:
    """An activation is stored as BF16 first, so it is rounded twice."""
    return bfp16(bf16(activation), axis)


def matrix_product(lhs: torch.Tensor, rhs: torch.Tensor) -> torch.Tensor:
    return bf16(operand(lhs, -1) @ operand(rhs, -2))


def attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *masking: object,
    scale: float | None = None,
    **named_masking: object,
) -> torch.Tensor:
    if any(torch.is_tensor(option) or option for option in (*masking, *named_masking.values())):
        raise NotImplementedError("attention with a mask or dropout is not emulated")
    scores = matrix_product(query * (scale or query.shape[-1] ** -0.5), key.mT)
    return matrix_product(scores.softmax(-1), value)


class NumberFormats(TorchFunctionMode):
    """Rounds the operands of products to BFP16, and whatever a layer stores to BF16.

    Arithmetic that broadcasts stays in fp32. It is a scale, a bias or a norm's statistic, which
    belongs to the layer before or after it.
    """

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        name = function.__name__.strip("_")
        if name in OTHER_PRODUCTS:
            raise NotImplementedError(f"{name} is not emulated")
        if name == "scaled_dot_product_attention":
            return attention(*args, **kwargs)
        if name in MATRIX_PRODUCTS:
            return matrix_product(*args, **kwargs)
        if name in CONVOLUTIONS or name == "linear" or name.startswith("conv_transpose"):
            source, weights, *rest = args
            source = operand(source, -1 if name == "linear" else 1)
            weights = bfp16(weights, 0 if name.startswith("conv_transpose") else 1)
            return bf16(function(source, weights, *rest, **kwargs))

        joins_activations = (
            name in ARITHMETIC and len({getattr(arg, "shape", None) for arg in args}) == 1
        )
        result = function(*args, **kwargs)
        if (name in NORMS | ACTIVATIONS or joins_activations) and result.is_floating_point():
            # In place, since the op itself may have been.
            result.copy_(bf16(result))
        return result


@torch.no_grad()
def emulate(call: Callable[..., Result], *inputs: torch.Tensor) -> Result:
    """Calls a float32 module or function in npuvae's number formats."""
    rounded = [bf16(tensor) for tensor in inputs]
    with NumberFormats():
        return call(*rounded)


def snr(exact: torch.Tensor, rounded: torch.Tensor) -> float:
    """The power of the signal over that of the error, in dB."""
    signal = exact.double()
    return 10 * math.log10(signal.square().sum() / (rounded - signal).square().sum())
