"""Trains a small AutoencoderKL and writes sample_decoder.onnx and sample_latent.npy."""

import argparse
import math
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from diffusers import AutoencoderKL
from PIL import Image
from skimage import data as skimage_data
from torch.nn.functional import mse_loss

from onnx_export import export_decoder, save_latent
from pictures import picture_to_tensor
from vae_models import Architecture, build_random_vae, encode_picture


@dataclass(frozen=True)
class Stage:
    steps: int
    crop_size: int
    batch_size: int
    learning_rate: float


ARCHITECTURE = Architecture(channels=(32, 32, 64, 64), layers_per_block=1, groups=8)
PICTURE_SIZE = 256
# Small crops learn fastest; large ones then adapt GroupNorm and attention to whole pictures.
STAGES = (
    Stage(steps=4000, crop_size=48, batch_size=4, learning_rate=1.5e-3),
    Stage(steps=300, crop_size=192, batch_size=1, learning_rate=3e-4),
)
# Small, so that it bounds the latent's scale without blurring the picture.
KL_WEIGHT = 1e-4
REFINEMENT_STEPS = 150
REFINEMENT_LEARNING_RATE = 0.1
WARMUP_FRACTION = 0.05
REPORTS_PER_RUN = 10

PORTRAIT = "astronaut"
# scikit-image's pictures (public domain or CC0, credited in README.md) and their share of crops.
PICTURE_WEIGHTS = {PORTRAIT: 5, "chelsea": 1, "coffee": 1, "rocket": 1}


def load_picture(name: str) -> torch.Tensor:
    picture = Image.fromarray(getattr(skimage_data, name)())
    return picture_to_tensor(picture, PICTURE_SIZE, PICTURE_SIZE)


def random_crop(picture: torch.Tensor, size: int) -> torch.Tensor:
    top, left = (random.randint(0, extent - size) for extent in picture.shape[2:])
    return picture[:, :, top : top + size, left : left + size]


def minimise(
    label: str,
    compute_loss: Callable[[], torch.Tensor],
    parameters: Iterable[torch.Tensor],
    steps: int,
    learning_rate: float,
) -> None:
    """Runs Adam with a linear warm-up and a linear decay, computing in bfloat16."""
    tensors = list(parameters)
    optimiser = torch.optim.Adam(tensors, learning_rate, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARMUP_FRACTION * steps), 1 - step / steps)
    )
    recent_losses = []
    for step in range(1, steps + 1):
        with torch.autocast("cpu", torch.bfloat16):
            loss = compute_loss()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(tensors, 1.0, error_if_nonfinite=True)
        optimiser.step()
        schedule.step()
        recent_losses.append(loss.item())
        if step % math.ceil(steps / REPORTS_PER_RUN) == 0:
            mean_loss = sum(recent_losses) / len(recent_losses)
            print(f"{label}: step {step}/{steps}, loss {mean_loss:.5f}", flush=True)
            recent_losses.clear()


def train(vae: AutoencoderKL, stage: Stage) -> None:
    pictures = [load_picture(name) for name in PICTURE_WEIGHTS]

    def batch_loss() -> torch.Tensor:
        chosen = random.choices(pictures, list(PICTURE_WEIGHTS.values()), k=stage.batch_size)
        batch = torch.cat([random_crop(picture, stage.crop_size) for picture in chosen])
        batch = batch.contiguous(memory_format=torch.channels_last)
        posterior = vae.encode(batch).latent_dist
        latent = posterior.sample()
        divergence: torch.Tensor = posterior.kl().float().sum() / latent.numel()
        return mse_loss(vae.decode(latent).sample, batch) + KL_WEIGHT * divergence

    label = f"{stage.crop_size}-pixel crops"
    minimise(label, batch_loss, vae.parameters(), stage.steps, stage.learning_rate)


def refine_latent(vae: AutoencoderKL, picture: torch.Tensor) -> torch.Tensor:
    """Improves on the briefly trained encoder by descending on the latent itself."""
    latent = encode_picture(vae, picture).contiguous().requires_grad_()

    def picture_loss() -> torch.Tensor:
        return mse_loss(vae.decode(latent).sample, picture)

    minimise("latent", picture_loss, [latent], REFINEMENT_STEPS, REFINEMENT_LEARNING_RATE)
    return latent.detach()


@torch.no_grad()
def decoded_psnr(vae: AutoencoderKL, latent: torch.Tensor, picture: torch.Tensor) -> float:
    peak_to_peak = 2
    error = mse_loss(vae.decode(latent).sample.clamp(-1, 1), picture).item()
    return 10 * math.log10(peak_to_peak**2 / error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output-dir", type=Path, default=Path(__file__).parent, help="default: samples/"
    )
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    arguments = parser.parse_args()
    if not arguments.output_dir.is_dir():
        parser.error(f"there is no folder {arguments.output_dir}")

    # The thread count changes the order of sums, and so the trained weights.
    torch.set_num_threads(1)
    random.seed(arguments.seed)
    vae = build_random_vae(ARCHITECTURE, arguments.seed).to(memory_format=torch.channels_last)
    for stage in STAGES:
        train(vae, stage)
    vae.requires_grad_(False)

    portrait = load_picture(PORTRAIT)
    latent = refine_latent(vae, portrait)
    print(f"PSNR, encoded latent: {decoded_psnr(vae, encode_picture(vae, portrait), portrait):.2f}")
    print(f"PSNR, refined latent: {decoded_psnr(vae, latent, portrait):.2f}")

    vae.to(memory_format=torch.contiguous_format)
    model_path = arguments.output_dir / "sample_decoder.onnx"
    export_decoder(vae, latent, model_path, exporter="torchscript", opset=17)
    save_latent(latent, arguments.output_dir / "sample_latent.npy")


if __name__ == "__main__":
    main()
