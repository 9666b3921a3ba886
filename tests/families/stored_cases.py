"""Narrow exports of each family with PyTorch's results, as make_cases.py stores them in cases/.

Inputs and the weights of convolutions are drawn from their names, so the files need not hold them.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

CASES = Path(__file__).parent / "cases"


def draw(name: str, shape: Sequence[int]) -> NDArray[np.float32]:
    # NumPy promises a stable stream for this generator alone.
    generator = np.random.RandomState(zlib.crc32(name.encode()))
    return generator.standard_normal(shape).astype(np.float32)


def draw_weights(name: str, shape: Sequence[int]) -> NDArray[np.float32]:
    """Scaled so that a convolution shrinks its input a little."""
    return draw(name, shape) / np.float32(np.sqrt(2 * np.prod(shape[1:])))


@dataclass(frozen=True)
class Case:
    model: onnx.ModelProto
    input_shape: tuple[int, ...]
    # PyTorch's result in fp32, and the SNR in dB that emulation.py reaches against it.
    expected: NDArray[np.float32]
    emulated_snr: float

    @property
    def input(self) -> NDArray[np.float32]:
        return draw("input", self.input_shape)

    def save(self, name: str) -> None:
        bare = onnx.ModelProto()
        bare.CopyFrom(self.model)
        for tensor in bare.graph.initializer:
            values = numpy_helper.to_array(tensor)
            if values.ndim > 1 and np.array_equal(values, draw_weights(tensor.name, values.shape)):
                tensor.ClearField("raw_data")
        np.savez_compressed(
            CASES / f"{name}.npz",
            model=np.frombuffer(bare.SerializeToString(), np.uint8),
            input_shape=self.input_shape,
            expected=self.expected,
            emulated_snr=self.emulated_snr,
        )

    @classmethod
    def load(cls, name: str) -> Self:
        stored = np.load(CASES / f"{name}.npz")
        model = onnx.load_from_string(stored["model"].tobytes())
        for tensor in model.graph.initializer:
            if len(tensor.dims) > 1 and not tensor.raw_data:
                tensor.raw_data = draw_weights(tensor.name, tuple(tensor.dims)).tobytes()
        shape = tuple(stored["input_shape"].tolist())
        return cls(model, shape, stored["expected"], float(stored["emulated_snr"]))
