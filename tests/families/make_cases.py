"""Writes the files in cases/. Needs the packages of samples/requirements.txt.

python tests/families/make_cases.py [NAME...]
"""

import io
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import onnx
import torch
from diffusers import (
    AutoencoderDC,
    AutoencoderKLFlux2,
    AutoencoderKLLTXVideo,
    AutoencoderKLQwenImage,
    AutoencoderKLWan,
)
from torch import nn
from torch.nn import functional

from emulation import emulate, snr
from stored_cases import CASES, Case, draw, draw_weights


class Decoder(nn.Module):
    def __init__(self, build: Callable[[], Any]) -> None:
        super().__init__()
        self.vae = build()

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        picture: torch.Tensor = self.vae.decode(latent).sample
        return picture


class Encoder(Decoder):
    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        latent: torch.Tensor = self.vae.encode(picture).latent_dist.mode()
        return latent


class PlainEncoder(Decoder):
    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        latent: torch.Tensor = self.vae.encode(picture).latent
        return latent


class PackedDecoder(Decoder):
    """With the steps that the FLUX.2 pipeline takes first."""

    def forward(self, packed: torch.Tensor) -> torch.Tensor:
        mean, variance = self.vae.bn.running_mean, self.vae.bn.running_var
        latent = packed * (variance + 1e-4).sqrt()[:, None, None] + mean[:, None, None]
        return super().forward(functional.pixel_shuffle(latent, 2))


class DenseBlock(nn.Module):
    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            nn.Conv2d(width + index * growth, growth if index < 4 else width, 3, padding=1)
            for index in range(5)
        )

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features = [image]
        for conv in self.convs[:-1]:
            features.append(functional.leaky_relu(conv(torch.cat(features, 1)), 0.2))
        result: torch.Tensor = image + 0.2 * self.convs[-1](torch.cat(features, 1))
        return result


class Rrdb(nn.Module):
    """Real-ESRGAN's network, with one residual-in-residual dense block."""

    def __init__(self, width: int = 16, growth: int = 8) -> None:
        super().__init__()
        conv = partial(nn.Conv2d, kernel_size=3, padding=1)
        self.head = conv(3, width)
        self.blocks = nn.Sequential(*(DenseBlock(width, growth) for _ in range(3)))
        self.body = conv(width, width)
        self.tail = nn.Sequential()
        for enlarges in (True, True, False):
            self.tail.extend([nn.Upsample(scale_factor=2)] if enlarges else [])
            self.tail.extend([conv(width, width), nn.LeakyReLU(0.2)])
        self.tail.append(conv(width, 3))

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        features = self.head(picture)
        larger: torch.Tensor = self.tail(
            features + self.body(features + 0.2 * self.blocks(features))
        )
        return larger


def causal_vae(kind: Callable[..., Any], blocks: int, **options: object) -> Callable[[], Any]:
    """One of its two changes of resolution also changes the number of frames."""
    return partial(
        kind,
        base_dim=8,
        z_dim=8,
        dim_mult=[1, 2, 2],
        num_res_blocks=blocks,
        temperal_downsample=[False, True],
        **options,
    )


QWEN = partial(causal_vae, AutoencoderKLQwenImage)
WAN21 = partial(causal_vae, AutoencoderKLWan)
WAN22 = partial(WAN21, is_residual=True, patch_size=2, in_channels=12, out_channels=12)
LTX = partial(
    AutoencoderKLLTXVideo,
    latent_channels=8,
    patch_size=2,
    block_out_channels=(8, 16),
    decoder_block_out_channels=(8, 16),
    layers_per_block=(0, 0, 1),
    decoder_layers_per_block=(0, 1, 0),
    spatio_temporal_scaling=(True, False),
    decoder_spatio_temporal_scaling=(True, False),
)
# From version 0.9.5, each change of resolution is a shuffle with a shortcut.
LTX095 = partial(
    LTX,
    block_out_channels=(8, 16, 32),
    down_block_types=("LTXVideo095DownBlock3D",) * 2,
    downsample_type=("temporal", "spatiotemporal"),
    spatio_temporal_scaling=(True, True),
    decoder_block_out_channels=(32,),
    decoder_layers_per_block=(1, 1),
    decoder_spatio_temporal_scaling=(True,),
    upsample_residual=(True,),
    upsample_factor=(2,),
)
FLUX2 = partial(
    AutoencoderKLFlux2,
    down_block_types=("DownEncoderBlock2D",) * 2,
    up_block_types=("UpDecoderBlock2D",) * 2,
    block_out_channels=(8, 16),
    layers_per_block=0,
    latent_channels=8,
    norm_num_groups=4,
)


def dc_ae(blocks: tuple[int, ...], scales: tuple[int, ...], **options: object) -> Callable[[], Any]:
    """Its shortcuts repeat channels both twice and four times."""
    each_part = {
        "block_types": ("ResBlock",) * 2 + ("EfficientViTBlock",) * 2,
        "block_out_channels": (8, 16, 16, 32),
        "layers_per_block": blocks,
        "qkv_multiscales": (scales,) * 4,
    }
    for part in ("encoder", "decoder"):
        options |= {f"{part}_{name}": value for name, value in each_part.items()}
    return partial(AutoencoderDC, latent_channels=8, attention_head_dim=8, **options)


SANA = dc_ae(
    (1, 1, 1, 1),
    (5,),
    upsample_block_type="interpolate",
    downsample_block_type="Conv",
    scaling_factor=0.41407,
)
# As trained on ImageNet.
DC_AE_IN = dc_ae(
    (0, 2, 1, 1),
    (),
    decoder_norm_types=("batch_norm",) * 3 + ("rms_norm",),
    decoder_act_fns=("relu",) * 3 + ("silu",),
)


@dataclass(frozen=True)
class Recipe:
    build: Callable[[], nn.Module]
    input_shape: tuple[int, ...]
    dynamo: bool = True
    has_dynamic_size: bool = False


RECIPES = {
    "qwen_image_decoder": Recipe(lambda: Decoder(QWEN(0)), (1, 8, 1, 5, 7), has_dynamic_size=True),
    "qwen_image_encoder": Recipe(lambda: Encoder(QWEN(1)), (1, 3, 1, 36, 44)),
    "wan21_decoder": Recipe(lambda: Decoder(WAN21(0)), (1, 8, 3, 3, 4)),
    "wan21_encoder": Recipe(lambda: Encoder(WAN21(1)), (1, 3, 5, 20, 28)),
    "wan22_decoder": Recipe(lambda: Decoder(WAN22(0)), (1, 8, 2, 2, 3)),
    "wan22_encoder": Recipe(lambda: Encoder(WAN22(1)), (1, 3, 5, 40, 56)),
    "ltx_decoder": Recipe(lambda: Decoder(LTX), (1, 8, 2, 4, 5), False, has_dynamic_size=True),
    "ltx_encoder": Recipe(lambda: Encoder(LTX), (1, 3, 5, 20, 28), False),
    "ltx095_decoder": Recipe(lambda: Decoder(LTX095), (1, 8, 2, 4, 5)),
    "ltx095_encoder": Recipe(lambda: Encoder(LTX095), (1, 3, 5, 20, 28)),
    "dc_ae_sana_decoder": Recipe(lambda: Decoder(SANA), (1, 8, 4, 5), False),
    # With a fixed size, TorchScript writes a wrong shape for the unshuffle.
    "dc_ae_sana_encoder": Recipe(lambda: PlainEncoder(SANA), (1, 3, 32, 40), False, True),
    # These have so few pixels at their smallest that attention takes its quadratic form.
    "dc_ae_in_decoder": Recipe(lambda: Decoder(DC_AE_IN), (1, 8, 2, 3), False),
    "dc_ae_in_encoder": Recipe(lambda: PlainEncoder(DC_AE_IN), (1, 3, 16, 32)),
    "flux2_packed_decoder": Recipe(lambda: PackedDecoder(FLUX2), (1, 32, 4, 5), False),
    "real_esrgan": Recipe(Rrdb, (1, 3, 6, 7), False),
}


def randomize(module: nn.Module) -> nn.Module:
    """Default norms and statistics are all alike, which would hide mistakes."""
    for name, tensor in module.state_dict().items():
        if name.endswith("weight") and tensor.ndim > 1:
            tensor.copy_(torch.from_numpy(draw_weights(name, tensor.shape)))
        elif tensor.is_floating_point():
            tensor += 0.2 * torch.randn_like(tensor)
    return module.eval()


def export(module: nn.Module, example: torch.Tensor, recipe: Recipe) -> onnx.ModelProto:
    axes = {example.ndim - 2: "height", example.ndim - 1: "width"}
    common = {"input_names": ["input"], "output_names": ["output"], "dynamo": recipe.dynamo}
    if recipe.dynamo:
        dynamic = (axes,) if recipe.has_dynamic_size else None
        program = torch.onnx.export(
            module, (example,), dynamic_shapes=dynamic, verbose=False, **common
        )
        model: onnx.ModelProto = program.model_proto
    else:
        file = io.BytesIO()
        named = {"input": axes} if recipe.has_dynamic_size else None
        torch.onnx.export(module, (example,), file, dynamic_axes=named, opset_version=17, **common)
        model = onnx.load_from_string(file.getvalue())
    # The stack traces hold paths of this machine.
    graph = model.graph
    for item in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        item.ClearField("doc_string")
        item.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model


@torch.no_grad()
def main() -> None:
    CASES.mkdir(exist_ok=True)
    for name in sys.argv[1:] or RECIPES:
        recipe = RECIPES[name]
        torch.manual_seed(0)
        module = randomize(recipe.build())
        example = torch.from_numpy(draw("input", recipe.input_shape))
        expected = module(example)
        emulated_snr = snr(expected, emulate(module, example))
        model = export(module, example, recipe)
        Case(model, recipe.input_shape, expected.numpy(), emulated_snr).save(name)
        print(f"{name}: {len(model.graph.node)} nodes, emulated at {emulated_snr:.1f} dB")


if __name__ == "__main__":
    main()
