"""Writes the small real exports in exports/. Needs the packages of samples/requirements.txt.

    python tests/frontend/make_exports.py

The sd_* files are one decoder with one set of weights, which fp16 and bf16 both hold exactly.
So ONNX Runtime's result for any of them is the oracle for those that it cannot run on a CPU.
"""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import onnx
import onnxruntime
import torch
from diffusers import AutoencoderKL, AutoencoderTiny
from diffusers.models.attention_processor import Attention, AttnProcessor
from onnxruntime.transformers.optimizer import optimize_model
from torch.nn import functional

EXPORTS = Path(__file__).parent / "exports"
LATENT_SIZE = (5, 7)

Vae: TypeAlias = AutoencoderKL | AutoencoderTiny


class Decoder(torch.nn.Module):
    def __init__(self, vae: Vae) -> None:
        super().__init__()
        self.vae = vae

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        picture: torch.Tensor = self.vae.decode(latent).sample
        return picture


class ScaledDecoder(Decoder):
    """With the steps that SD3 and FLUX pipelines take before and after."""

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        return (super().forward(latent / 0.3611 + 0.1159) / 2 + 0.5).clamp(0, 1)


class Encoder(Decoder):
    """Gives the mean of the latent's distribution."""

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        latent: torch.Tensor = self.vae.encode(picture).latent_dist.mode()
        return latent


def convolutional_attention(layer: Attention, image: torch.Tensor, **_: object) -> torch.Tensor:
    """Attention with channels first and 1x1 convolutions, the style of the original LDM code."""

    def project(linear: torch.nn.Linear, source: torch.Tensor) -> torch.Tensor:
        return functional.conv2d(source, linear.weight[:, :, None, None], linear.bias)

    normal = layer.group_norm(image)
    queries, keys, values = (
        project(linear, normal).flatten(2) for linear in (layer.to_q, layer.to_k, layer.to_v)
    )
    scores = torch.bmm(queries.transpose(1, 2), keys) * layer.scale
    mixed = torch.bmm(values, scores.softmax(2).transpose(1, 2))
    return project(layer.to_out[0], mixed.reshape(image.shape)) + image


def randomize(vae: Vae) -> Vae:
    """Default norms are all alike and default attention is flat; either would hide mistakes."""
    for name, parameter in vae.named_parameters():
        if "norm" in name:
            parameter += 0.3 * torch.randn_like(parameter)
        if "to_q" in name or "to_k" in name:
            parameter *= 3
        parameter.copy_(parameter.bfloat16().half().float())
    return vae.eval()


def kl_vae(
    channels: tuple[int, ...] = (6, 12), layers: int = 1, groups: int = 3, **options: object
) -> Vae:
    return randomize(
        AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * len(channels),
            up_block_types=("UpDecoderBlock2D",) * len(channels),
            block_out_channels=channels,
            layers_per_block=layers,
            norm_num_groups=groups,
            **options,
        )
    )


def altered(vae: Vae, change: Callable[[Vae], object]) -> Decoder:
    vae = copy.deepcopy(vae)
    change(vae)
    return Decoder(vae)


def save(model: onnx.ModelProto, name: str, *, external: bool = False) -> None:
    """Drops the stack traces, which hold paths of this machine."""
    graph = model.graph
    for item in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        item.ClearField("doc_string")
        item.ClearField("metadata_props")
    graph.ClearField("value_info")
    data = EXPORTS / f"{name}.onnx.data"
    data.unlink(missing_ok=True)
    path = EXPORTS / f"{name}.onnx"
    onnx.save(model, path, save_as_external_data=external, location=data.name, size_threshold=256)


def export(
    name: str,
    decoder: Decoder,
    opset: int,
    *,
    dynamo: bool = False,
    dynamic: tuple[int, ...] = (),
    external: bool = False,
) -> None:
    # torch.export treats an axis of size 1 as a constant.
    shape = (2 if dynamic else 1, decoder.vae.config.latent_channels, *LATENT_SIZE)
    axes = {axis: ("batch", "channels", "height", "width")[axis] for axis in dynamic}
    path = EXPORTS / f"{name}.onnx"
    torch.onnx.export(
        decoder.eval(),
        (torch.randn(shape, dtype=decoder.vae.dtype),),
        path,
        input_names=["latent"],
        output_names=["picture"],
        opset_version=opset,
        dynamo=dynamo,
        external_data=False,
        verbose=False,
        dynamic_axes={"latent": axes} if axes and not dynamo else None,
        dynamic_shapes=(axes,) if axes and dynamo else None,
    )
    save(onnx.load(path), name, external=external)


def export_encoder(name: str) -> None:
    torch.manual_seed(0)
    path = EXPORTS / f"{name}.onnx"
    torch.onnx.export(
        Encoder(kl_vae(channels=(6, 6, 12))).eval(),
        (torch.randn(1, 3, 20, 28),),
        path,
        input_names=["picture"],
        output_names=["latent"],
        opset_version=17,
        dynamo=False,
        dynamic_axes={"picture": {0: "batch", 2: "height", 3: "width"}},
    )
    save(onnx.load(path), name)


def optimize_in_session(source: str, name: str) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(EXPORTS / f"{name}.onnx")
    onnxruntime.InferenceSession(EXPORTS / f"{source}.onnx", options)
    save(onnx.load(options.optimized_model_filepath), name)


def optimize_like_olive(source: str, name: str) -> None:
    """Olive's transformers pass calls this optimizer, then converts to fp16."""
    model = optimize_model(str(EXPORTS / f"{source}.onnx"), model_type="vae", opt_level=0)
    model.convert_float_to_float16(keep_io_types=True)
    model.topological_sort()
    save(model.model, name)


def export_full_size_graph(name: str) -> None:
    """Stable Diffusion's real decoder, whose weights are too large to keep."""
    vae = kl_vae(channels=(128, 256, 512, 512), layers=2, groups=32)
    export(name, Decoder(vae), 17, dynamic=(0, 2, 3), external=True)
    (EXPORTS / f"{name}.onnx.data").unlink()


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    sd = kl_vae()
    export("sd_torchscript_14", Decoder(sd), 14, dynamic=(0, 1, 2, 3))
    export("sd_torchscript_20_fp16", altered(sd, torch.nn.Module.half), 20)
    export("sd_dynamo_18", Decoder(sd), 18, dynamo=True, dynamic=(0, 2, 3))
    export("sd_dynamo_21_external", Decoder(sd), 21, dynamo=True, external=True)
    export("sd_dynamo_23_bf16", altered(sd, torch.nn.Module.bfloat16), 23, dynamo=True)
    export("sd_packed_qkv", altered(sd, AutoencoderKL.fuse_qkv_projections), 17)
    baddbmm = altered(sd, lambda vae: vae.set_attn_processor(AttnProcessor()))
    export("sd_baddbmm_13", baddbmm, 13, dynamic=(0, 2, 3))
    ldm = altered(sd, lambda vae: vae.set_attn_processor(convolutional_attention))
    export("sd_conv_attention", ldm, 17, dynamic=(0, 2, 3))
    optimize_in_session("sd_torchscript_14", "sd_ort_extended")
    optimize_in_session("sd_dynamo_21_external", "sd_ort_inlined_norms")
    optimize_like_olive("sd_torchscript_14", "sd_ort_transformers")

    flux = kl_vae(latent_channels=16, use_post_quant_conv=False, mid_block_add_attention=False)
    export("flux", ScaledDecoder(flux), 17, dynamic=(0, 2, 3))
    tiny = AutoencoderTiny(decoder_block_out_channels=(10,) * 4, num_decoder_blocks=(1,) * 4)
    export("taesd", Decoder(randomize(tiny)), 18, dynamo=True, dynamic=(0, 2, 3))
    optimize_in_session("taesd", "taesd_ort_extended")
    export_full_size_graph("full_size_graph")
    export_encoder("sd_encoder")


if __name__ == "__main__":
    main()
