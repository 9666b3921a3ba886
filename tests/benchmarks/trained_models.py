"""Writes a published Stable Diffusion decoder as ONNX with dynamic axes, without PyTorch.

It fills the graph that PyTorch has exported for that architecture with the trained weights.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from safetensors import safe_open

GRAPH = Path(__file__).resolve().parents[1] / "frontend/exports/full_size_graph.onnx"
REPOSITORIES = {"sd": "stabilityai/sd-vae-ft-mse", "sdxl": "stabilityai/sdxl-vae"}
OLDER_NAMES = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}


def download(name: str) -> str:
    return hf_hub_download(REPOSITORIES[name], "diffusion_pytorch_model.safetensors")


def parameter_of(initializer: str, node: onnx.NodeProto) -> str:
    """The exporter numbers the weights that it has reshaped, so their node must name them."""
    if not initializer.startswith("onnx::"):
        return initializer.removeprefix("vae.")
    module = ".".join(node.name.split("/")[1:-1])
    return f"{module}.{'bias' if node.op_type == 'Add' else 'weight'}"


def write_decoder(weights: str, path: Path) -> Path:
    model = onnx.load(GRAPH, load_external_data=False)
    readers = {name: node for node in model.graph.node for name in node.input}
    with safe_open(weights, "numpy") as checkpoint:
        stored = set(checkpoint.keys())
        for tensor in model.graph.initializer:
            key = parameter_of(tensor.name, readers[tensor.name])
            for new, old in OLDER_NAMES.items():
                key = key if key in stored else key.replace(new, old)
            values = checkpoint.get_tensor(key).astype(np.float32)
            values = values.T if readers[tensor.name].op_type == "MatMul" else values
            tensor.CopyFrom(numpy_helper.from_array(values.reshape(tensor.dims), tensor.name))
    onnx.save(model, path)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=REPOSITORIES)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    write_decoder(download(options.name), options.output)
