"""Writes the small checkpoints in made/, and what diffusers computes with them.

    python tests/checkpoints/make_checkpoints.py

It needs the packages of samples/requirements.txt, and transformers.
Every weight is exact in fp16 and in bf16.
"""

from pathlib import Path

import torch
from diffusers import AutoencoderKL, AutoencoderKLFlux2, AutoencoderTiny, Flux2Pipeline
from diffusers.loaders.single_file_utils import convert_ldm_vae_checkpoint
from safetensors.torch import load_file, save_file

from spellings import original_names

MADE = Path(__file__).parent / "made"


def kl_options(*channels: int, groups: int) -> dict[str, object]:
    return {
        "down_block_types": ("DownEncoderBlock2D",) * len(channels),
        "up_block_types": ("UpDecoderBlock2D",) * len(channels),
        "block_out_channels": channels,
        "layers_per_block": 1,
        "norm_num_groups": groups,
    }


def make_vaes() -> dict[str, torch.nn.Module]:
    return {
        "sd": AutoencoderKL(**kl_options(6, 6, 6, 12, groups=3)),
        "flux1": AutoencoderKL(
            **kl_options(6, 12, groups=3),
            latent_channels=16,
            use_quant_conv=False,
            use_post_quant_conv=False,
            scaling_factor=0.3611,
            shift_factor=0.1159,
        ),
        "flux2": AutoencoderKLFlux2(
            **kl_options(6, 12, groups=2), decoder_block_out_channels=(8, 10), latent_channels=8
        ),
        "playground": AutoencoderKL(
            **kl_options(8, groups=2),
            mid_block_add_attention=False,
            scaling_factor=0.5,
            latents_mean=(-1.6, 1.7, 0.3, -0.7),
            latents_std=(8.5, 5.9, 6.5, 5.2),
        ),
        "taesd": AutoencoderTiny(
            encoder_block_out_channels=(8,) * 4, decoder_block_out_channels=(8,) * 4
        ),
    }


def randomize(vae: torch.nn.Module) -> None:
    """With the default weights, norms are all alike, attention is flat and deep paths fade."""
    for name, tensor in vae.state_dict().items():
        if not tensor.is_floating_point():
            continue
        if "norm" in name or name == "bn.running_mean":
            tensor += 0.3 * torch.randn_like(tensor)
        elif name == "bn.running_var":
            tensor += 3 * torch.rand_like(tensor)
        elif "to_q" in name or "to_k" in name:
            tensor *= 3
        elif ".layers." in name and name.endswith("weight"):
            tensor *= 1.7
        tensor.copy_(tensor.bfloat16().half())


def own_latent(vae: torch.nn.Module, scaled: torch.Tensor) -> torch.Tensor:
    """What each pipeline does before it decodes."""
    config = vae.config

    def per_channel(numbers: object) -> torch.Tensor:
        return torch.as_tensor(numbers).view(1, -1, 1, 1)

    if isinstance(vae, AutoencoderKLFlux2):
        deviation = per_channel(vae.bn.running_var + config.batch_norm_eps).sqrt()
        return Flux2Pipeline._unpatchify_latents(
            scaled * deviation + per_channel(vae.bn.running_mean)
        )
    if config.get("latents_std"):
        deviation, mean = per_channel(config.latents_std), per_channel(config.latents_mean)
        return scaled * deviation / config.scaling_factor + mean
    return scaled / config.scaling_factor + (config.shift_factor or 0)


def check_original_names(vae: torch.nn.Module, folder: Path) -> None:
    """The tests rename tensors as single files have them. diffusers must read that back."""
    tensors = load_file(folder / "diffusion_pytorch_model.safetensors")
    renamed = original_names({name: value.float().numpy() for name, value in tensors.items()})
    single = {name: torch.from_numpy(value) for name, value in renamed.items()}
    read = convert_ldm_vae_checkpoint(single, vae.config)
    assert read.keys() == tensors.keys()
    assert all(torch.equal(read[name], tensors[name].float()) for name in tensors)


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    for name, vae in make_vaes().items():
        randomize(vae.eval())
        channels = vae.config.latent_channels
        scaled = torch.randn((1, 4 * channels, 2, 3) if name == "flux2" else (1, channels, 3, 5))
        latent = own_latent(vae, scaled)
        picture = torch.rand(1, 3, 16, 24) * 2 - 1
        encoded = vae.encode(picture, return_dict=False)[0]
        results = {
            "scaled": scaled,
            "latent": latent,
            "decoded": vae.decode(latent).sample,
            "picture": picture,
            "encoded": encoded if name == "taesd" else encoded.parameters,
        }
        vae.half().save_pretrained(MADE / name)
        results = {key: value.contiguous() for key, value in results.items()}
        save_file(results, MADE / f"{name}_results.safetensors")
        if name in ("sd", "flux1"):
            check_original_names(vae, MADE / name)


if __name__ == "__main__":
    main()
