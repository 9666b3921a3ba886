"""Writes the small video VAEs in made/, as make_checkpoints.py does those of pictures.

PYTHONPATH=tests/families python tests/checkpoints/make_video_checkpoints.py
"""

from collections.abc import Callable
from typing import Any

import torch
from diffusers import AutoencoderKLLTXVideo, AutoencoderKLQwenImage, AutoencoderKLWan
from diffusers.loaders import single_file_utils
from safetensors.torch import save_file

from emulation import emulate, snr
from make_checkpoints import MADE, randomize
from spellings import original_ltx_names, original_wan_names

TIMESTEP = 0.05


def make_vaes() -> dict[str, torch.nn.Module]:
    statistics = {"latents_mean": [0.5, -1, 0, 0.25], "latents_std": [2, 1.5, 3, 2.5]}
    return {
        "qwen": AutoencoderKLQwenImage(
            base_dim=6,
            z_dim=4,
            dim_mult=[1, 2],
            num_res_blocks=1,
            temperal_downsample=[True],
            **statistics,
        ),
        "wan21": AutoencoderKLWan(base_dim=6, dim_mult=[1, 1, 2, 2], num_res_blocks=1),
        "wan22": AutoencoderKLWan(
            base_dim=4,
            decoder_base_dim=5,
            z_dim=4,
            dim_mult=[1, 1, 2, 2],
            num_res_blocks=1,
            is_residual=True,
            in_channels=12,
            out_channels=12,
            patch_size=2,
            **statistics,
        ),
        "ltx": AutoencoderKLLTXVideo(
            latent_channels=8,
            patch_size=2,
            block_out_channels=(6, 8, 10),
            decoder_block_out_channels=(6, 8, 10),
            layers_per_block=(1, 1, 1, 1),
            decoder_layers_per_block=(1, 1, 1, 1),
            spatio_temporal_scaling=(True, True, False),
            decoder_spatio_temporal_scaling=(True, True, False),
        ),
        "ltx095": AutoencoderKLLTXVideo(
            timestep_conditioning=True,
            latent_channels=8,
            patch_size=2,
            block_out_channels=(4, 8, 8, 16),
            down_block_types=("LTXVideo095DownBlock3D",) * 3,
            downsample_type=("spatial", "temporal", "spatiotemporal"),
            layers_per_block=(1, 1, 1, 1),
            spatio_temporal_scaling=(True,) * 3,
            decoder_block_out_channels=(8, 16),
            decoder_layers_per_block=(1, 2, 1),
            decoder_spatio_temporal_scaling=(True, True),
            upsample_residual=(True, True),
            upsample_factor=(2, 2),
        ),
    }


def own_latent(vae: torch.nn.Module, scaled: torch.Tensor) -> torch.Tensor:
    """What each pipeline does before it decodes."""
    source = vae if isinstance(vae, AutoencoderKLLTXVideo) else vae.config
    deviation, mean = (
        torch.as_tensor(numbers).view(-1, 1, 1, 1)
        for numbers in (source.latents_std, source.latents_mean)
    )
    return scaled * deviation + mean


def compute_results(vae: torch.nn.Module, frames: int) -> dict[str, torch.Tensor]:
    def decode(latent: torch.Tensor) -> torch.Tensor:
        timesteps = [torch.tensor([TIMESTEP])] if vae.config.get("timestep_conditioning") else []
        picture: torch.Tensor = vae.decode(latent, *timesteps).sample
        return picture

    def encode(picture: torch.Tensor) -> torch.Tensor:
        distribution: torch.Tensor = vae.encode(picture).latent_dist.parameters
        return distribution

    channels = vae.config.get("z_dim") or vae.config.latent_channels
    pixels = (2, 3) if frames > 1 else (9, 11)
    scaled = torch.randn(1, channels, frames, *pixels)
    latent = own_latent(vae, scaled)
    decoded = decode(latent)
    picture = (torch.rand_like(decoded) * 2 - 1).bfloat16().half()
    encoded = encode(picture.float())
    emulated = {
        "decoded": snr(decoded, emulate(decode, latent)),
        "encoded": snr(encoded[:, :channels], emulate(encode, picture.float())[:, :channels]),
    }
    return {
        "scaled": scaled,
        "latent": latent,
        "decoded": decoded,
        "picture": picture,
        "encoded": encoded,
        **{f"{key}_emulated_snr": torch.tensor(value) for key, value in emulated.items()},
    }


def check_original_names() -> None:
    """The tests rename tensors as single files have them. diffusers must read that back.

    It knows only the released VAEs, and Wan 2.2 not at all.
    """
    with torch.device("meta"):
        later_ltx = AutoencoderKLLTXVideo(
            timestep_conditioning=True,
            block_out_channels=(128, 256, 512, 1024, 2048),
            down_block_types=("LTXVideo095DownBlock3D",) * 4,
            downsample_type=("spatial", "temporal", "spatiotemporal", "spatiotemporal"),
            spatio_temporal_scaling=(True,) * 4,
            decoder_block_out_channels=(256, 512, 1024),
            decoder_spatio_temporal_scaling=(True,) * 3,
            upsample_residual=(True,) * 3,
            upsample_factor=(2,) * 3,
        )
        wan, ltx = AutoencoderKLWan(), AutoencoderKLLTXVideo()
    read_ltx = single_file_utils.convert_ltx_vae_checkpoint_to_diffusers
    cases: list[tuple[Any, Callable[..., Any], str, Callable[..., Any]]] = [
        (wan, original_wan_names, "", single_file_utils.convert_wan_vae_to_diffusers),
        (ltx, original_ltx_names, "vae.", read_ltx),
        (later_ltx, original_ltx_names, "vae.", read_ltx),
    ]
    for vae, rename, prefix, read in cases:
        tensors = vae.state_dict()
        again = read({prefix + name: value for name, value in rename(tensors).items()})
        assert again.keys() == tensors.keys()
        assert all(again[name] is tensors[name] for name in tensors)


@torch.no_grad()
def main() -> None:
    check_original_names()
    torch.manual_seed(0)
    for name, vae in make_vaes().items():
        if isinstance(vae, AutoencoderKLLTXVideo):
            vae.latents_mean.normal_()
            vae.latents_std.uniform_(0.5, 2)
        randomize(vae.eval())
        results = compute_results(vae, frames=1 if name == "qwen" else 3)
        vae.half().save_pretrained(MADE / name)
        results = {key: value.contiguous() for key, value in results.items()}
        save_file(results, MADE / f"{name}_results.safetensors")


if __name__ == "__main__":
    main()
