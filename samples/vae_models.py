"""Loads or builds the diffusers VAEs whose decoders are exported."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import torch
from diffusers import (
    AutoencoderKL,
    AutoencoderKLLTXVideo,
    AutoencoderKLQwenImage,
    AutoencoderKLWan,
    AutoencoderTiny,
)

from errors import InputError

# Their latents have five axes: batch, channels, frames, height and width.
VideoVae: TypeAlias = AutoencoderKLLTXVideo | AutoencoderKLQwenImage | AutoencoderKLWan
Vae: TypeAlias = AutoencoderKL | AutoencoderTiny | VideoVae

VAE_CLASSES: dict[str, type[Vae]] = {
    "AutoencoderKL": AutoencoderKL,
    "AutoencoderKLLTXVideo": AutoencoderKLLTXVideo,
    "AutoencoderKLQwenImage": AutoencoderKLQwenImage,
    "AutoencoderKLWan": AutoencoderKLWan,
    "AutoencoderTiny": AutoencoderTiny,
}


@dataclass(frozen=True)
class Architecture:
    """The shape of an AutoencoderKL. The defaults are Stable Diffusion's."""

    channels: tuple[int, ...] = (128, 256, 512, 512)
    latent_channels: int = 4
    layers_per_block: int = 2
    groups: int = 32
    attention: bool = True
    post_quant_conv: bool = True


def build_random_vae(architecture: Architecture, seed: int) -> AutoencoderKL:
    """Returns an AutoencoderKL with PyTorch's default initialisation."""
    for width in architecture.channels:
        if width % architecture.groups:
            raise InputError(f"{width} channels do not divide into {architecture.groups} groups")
    torch.manual_seed(seed)
    block_count = len(architecture.channels)
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * block_count,
        up_block_types=("UpDecoderBlock2D",) * block_count,
        block_out_channels=architecture.channels,
        latent_channels=architecture.latent_channels,
        layers_per_block=architecture.layers_per_block,
        norm_num_groups=architecture.groups,
        mid_block_add_attention=architecture.attention,
        use_post_quant_conv=architecture.post_quant_conv,
    )
    vae.eval()
    return vae


def load_pretrained_vae(source: str, subfolder: str | None) -> Vae:
    """Returns the float32 VAE at a Hugging Face name or in a local diffusers folder."""
    if Path(source).is_file():
        raise InputError(
            f"{source} is a file; give the folder that holds config.json, or give the file to "
            "npuvae itself, which needs no export"
        )
    try:
        class_name = AutoencoderKL.load_config(source, subfolder=subfolder).get("_class_name")
        if class_name not in VAE_CLASSES:
            raise InputError(f"{source} holds a {class_name}, not {' or '.join(VAE_CLASSES)}")
        vae, report = VAE_CLASSES[class_name].from_pretrained(
            source, subfolder=subfolder, low_cpu_mem_usage=False, output_loading_info=True
        )
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot load {source}: {error}") from error
    # diffusers only warns about these, and leaves them untrained.
    if missing := report["missing_keys"]:
        raise InputError(f"{source} lacks {len(missing)} of its weights, such as {min(missing)}")
    if vae.config.get("timestep_conditioning"):
        raise InputError(f"the decoder of {source} takes a timestep, so it cannot be exported here")
    return vae


def latent_shape(vae: Vae, width: int, height: int, frames: int = 1) -> tuple[int, ...]:
    """Returns the shape of the latent that decodes to a picture of this size, channels first."""
    if isinstance(vae, VideoVae):
        scale = vae.spatial_compression_ratio
    elif frames > 1:
        raise InputError("this VAE decodes pictures, so its latent has no frames")
    elif isinstance(vae, AutoencoderTiny):
        scale = vae.config.upsampling_scaling_factor ** (len(vae.config.num_decoder_blocks) - 1)
    else:
        scale = 2 ** (len(vae.config.block_out_channels) - 1)
    if width % scale or height % scale:
        raise InputError(f"this VAE needs a size in multiples of {scale}, not {width}x{height}")
    if isinstance(vae, VideoVae):
        channels = vae.config.get("z_dim") or vae.config.latent_channels
        return 1, channels, frames, height // scale, width // scale
    # GroupNorm over a single latent pixel can be left with one value and no variance.
    if width == height == scale:
        raise InputError(f"this VAE needs a size larger than {scale}x{scale}")
    return 1, vae.config.latent_channels, height // scale, width // scale


@torch.no_grad()
def encode_picture(vae: Vae, picture: torch.Tensor) -> torch.Tensor:
    """Returns the latent as the decoder takes it: no scaling factor, no sampling noise."""
    encoding = vae.encode(picture.unsqueeze(2) if isinstance(vae, VideoVae) else picture)
    latent: torch.Tensor = (
        encoding.latents if isinstance(vae, AutoencoderTiny) else encoding.latent_dist.mode()
    )
    return latent
