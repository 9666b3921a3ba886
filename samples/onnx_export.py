"""Writes a VAE's decoder as an ONNX file and its input as a NumPy file."""

from pathlib import Path

import numpy as np
import torch

from vae_models import Vae

INPUT_NAME = "latent"
OUTPUT_NAME = "sample"
DEFAULT_OPSETS = {"torchscript": 17, "dynamo": 18}
# Outside these, torchscript fails on attention and dynamo may write a different opset.
SUPPORTED_OPSETS = {"torchscript": range(14, 21), "dynamo": range(18, 24)}


class DecoderOnly(torch.nn.Module):
    """Makes `decode`, which includes `post_quant_conv`, the traced forward pass."""

    def __init__(self, vae: Vae) -> None:
        super().__init__()
        self.vae = vae

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        sample: torch.Tensor = self.vae.decode(latent).sample
        return sample


@torch.no_grad()
def export_decoder(
    vae: Vae,
    latent: torch.Tensor,
    path: Path,
    *,
    exporter: str,
    opset: int,
    dynamic_axes: bool = False,
) -> None:
    """Writes one self-contained ONNX file, traced at the shape of `latent`."""
    use_dynamo = exporter == "dynamo"
    input_axes = {0: "batch", 2: "latent_height", 3: "latent_width"}
    output_axes = {0: "batch", 2: "height", 3: "width"}
    if is_video := latent.ndim == 5:
        # The frames are unrolled, so their number stays fixed.
        input_axes = {3: "latent_height", 4: "latent_width"}
        output_axes = {3: "height", 4: "width"}
    named_axes = {INPUT_NAME: input_axes, OUTPUT_NAME: output_axes}
    if dynamic_axes and use_dynamo and not is_video:
        # torch.export treats an axis of size 1 as a constant.
        latent = latent.repeat(2, 1, 1, 1)
    torch.onnx.export(
        DecoderOnly(vae).eval(),
        (latent,),
        path,
        input_names=[INPUT_NAME],
        output_names=[OUTPUT_NAME],
        opset_version=opset,
        dynamo=use_dynamo,
        external_data=False,
        verbose=False,
        dynamic_axes=named_axes if dynamic_axes and not use_dynamo else None,
        dynamic_shapes=(input_axes,) if dynamic_axes and use_dynamo else None,
    )


def save_latent(latent: torch.Tensor, path: Path) -> None:
    """Writes a C-ordered float32 .npy file."""
    # Given a name instead of a file, NumPy would append ".npy" to it.
    with path.open("wb") as file:
        np.save(file, latent.detach().float().contiguous().numpy())
