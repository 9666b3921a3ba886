"""Converts pictures to the tensors that a VAE encodes."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from errors import InputError


def picture_to_tensor(picture: Image.Image, width: int, height: int) -> torch.Tensor:
    """Scales and centre-crops a picture to a 1x3xHxW tensor in -1..1."""
    fitted = ImageOps.fit(picture.convert("RGB"), (width, height), Image.Resampling.LANCZOS)
    return torch.from_numpy(np.array(fitted)).permute(2, 0, 1).unsqueeze(0) / 127.5 - 1


def read_picture(path: Path, width: int, height: int) -> torch.Tensor:
    """Reads a picture file as a 1x3xHxW tensor in -1..1."""
    try:
        with Image.open(path) as picture:
            return picture_to_tensor(ImageOps.exif_transpose(picture), width, height)
    except OSError as error:
        raise InputError(f"cannot read the picture {path}: {error}") from error
