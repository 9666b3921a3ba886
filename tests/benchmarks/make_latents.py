"""Encodes test pictures with the trained VAEs, as MODEL_PICTURE.npy.

It needs the packages of samples/requirements.txt.
`make_latents.py tests/tools/latents 128x128` writes those that the tests use.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data
from trained_models import REPOSITORIES

sys.path.append(str(Path(__file__).resolve().parents[2] / "samples"))
from pictures import picture_to_tensor
from vae_models import encode_picture, load_pretrained_vae


def poster(width: int, height: int) -> Image.Image:
    """Flat colours, on which banding would show, and small text."""
    picture = Image.new("RGB", (width, height), (236, 232, 220))
    draw = ImageDraw.Draw(picture)
    for index, colour in enumerate([(200, 40, 50), (128, 128, 128), (20, 60, 140)]):
        draw.rectangle((index * width // 3, 0, width, height // 2), colour)
    for top in range(height // 2 + 4, height, 22):
        text = "Quick zephyrs blow, vexing daft Jim. " * 3
        draw.text((6, top), text, (20, 20, 20), ImageFont.load_default(16))
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("size", help="WxH")
    parser.add_argument("--pictures", nargs="+", default=["astronaut", "coffee", "poster"])
    options = parser.parse_args()
    width, height = map(int, options.size.split("x"))
    options.folder.mkdir(parents=True, exist_ok=True)
    for model, repository in REPOSITORIES.items():
        vae = load_pretrained_vae(repository, None)
        for name in options.pictures:
            picture = (
                poster(width, height)
                if name == "poster"
                else Image.fromarray(getattr(data, name)())
            )
            latent = encode_picture(vae, picture_to_tensor(picture, width, height))
            np.save(options.folder / f"{model}_{name}.npy", latent.numpy())


if __name__ == "__main__":
    main()
