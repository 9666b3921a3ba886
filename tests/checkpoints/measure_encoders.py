"""Prints what rounding costs a trained encoder, in npuvae on `cpu` and in PyTorch.

PYTHONPATH=build/python python tests/checkpoints/measure_encoders.py stabilityai/sdxl-vae
"""

import argparse
import copy

import numpy as np
import skimage.data
import torch
from diffusers import AutoencoderKL
from huggingface_hub import snapshot_download
from PIL import Image

import npuvae

SIDE = 128


def decibels(signal: torch.Tensor | float, error: torch.Tensor) -> float:
    return float(10 * torch.log10(signal / error.square().mean()))


def with_late_sums_rounded(vae: AutoencoderKL) -> AutoencoderKL:
    """Only the results of the encoder's last five blocks become BF16."""
    vae = copy.deepcopy(vae)
    last, middle = vae.encoder.down_blocks[-1], vae.encoder.mid_block
    for block in (*last.resnets, *middle.resnets, *middle.attentions):
        block.register_forward_hook(lambda _, __, result: result.bfloat16().float())
    return vae


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    files = ["config.json", "diffusion_pytorch_model.safetensors"]
    folder = snapshot_download(parser.parse_args().repository, allow_patterns=files)
    exact = AutoencoderKL.from_pretrained(folder)
    rounded = {"bf16": copy.deepcopy(exact).bfloat16(), "five sums": with_late_sums_rounded(exact)}
    ours = {
        "standard": npuvae.Vae(folder, backend="cpu", precision="standard"),
        "full": npuvae.Vae(folder, backend="cpu", precision="full"),
    }
    for photo in ("astronaut", "coffee", "chelsea"):
        image = Image.fromarray(getattr(skimage.data, photo)())
        pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.LANCZOS), np.float32)
        picture = torch.from_numpy(pixels / 127.5 - 1).permute(2, 0, 1)[None].contiguous()
        latents = {
            name: vae.encode(picture.to(vae.dtype)).latent_dist.mean.float()
            for name, vae in ({"fp32": exact} | rounded).items()
        } | {name: torch.from_numpy(vae.encode(picture.numpy())) for name, vae in ours.items()}
        for name, latent in latents.items():
            snr = decibels(latents["fp32"].square().mean(), latent - latents["fp32"])
            psnr = decibels(4.0, exact.decode(latent).sample.clamp(-1, 1) - picture)
            print(f"{photo:10} {name:10} latent {snr:5.1f} dB, round trip {psnr:5.2f} dB")


if __name__ == "__main__":
    main()
