"""ComfyUI's forms of pictures and latents, in NumPy."""

import os
import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from npuvae._compiler import Precision, describe
from npuvae._errors import InvalidArgumentError, VaeWarning
from npuvae._handle import Backend
from npuvae._vae import Vae

Floats: TypeAlias = npt.NDArray[np.float32]
Progress: TypeAlias = Callable[[float], object]


class ArrayVae:
    """Its pictures are [batch, height, width, RGB], from 0 to 1."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        backend: Backend = "auto",
        precision: Precision | None = None,
    ) -> None:
        description = describe(model)
        if "latent" not in description:
            raise InvalidArgumentError(f"{model} is not a checkpoint in the safetensors format")
        scalings = description["vae"].get("scalings", [])
        if any(scaling.get("family") == "taesd" for scaling in scalings):
            raise InvalidArgumentError(
                f"{model} is a TAESD, whose file does not tell how ComfyUI's latents are scaled; "
                "use ComfyUI's own loader for it"
            )
        # ComfyUI's latents are the VAE's own, except FLUX.2's, which it keeps in scaled patches.
        patch = max((scaling["patch"] for scaling in scalings), default=1)
        self._is_scaled = patch > 1
        self.latent_channels: int = description["latent"]["channels"] * patch**2
        self.enlargement: int = description["latent"]["enlargement"] * patch
        self._vae = Vae(model, backend=backend, precision=precision)

    def decode(self, latent: Floats, progress: Progress | None = None) -> Floats:
        if latent.ndim == 5:
            if latent.shape[2] != 1:
                raise InvalidArgumentError(
                    f"the latent is a video of {latent.shape[2]} frames; npuvae decodes pictures"
                )
            latent = latent[:, :, 0]
        with warnings.catch_warnings():
            # ComfyUI has undone the scaling, and an empty latent only looks scaled.
            warnings.filterwarnings("ignore", ".*--scaled", VaeWarning)
            picture = self._vae.decode(latent, scaled=self._is_scaled, progress=progress)
        return np.ascontiguousarray(np.clip((picture + 1) / 2, 0, 1).transpose(0, 2, 3, 1))

    def encode(self, pixels: Floats, progress: Progress | None = None) -> Floats:
        picture = pixels[self.cropping(pixels.shape)].transpose(0, 3, 1, 2) * np.float32(2) - 1
        return self._vae.encode(picture, scaled=self._is_scaled, progress=progress)

    def cropping(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """The middle of the pictures that makes whole latent pixels, without any alpha."""
        if len(shape) != 4 or min(shape[1:3]) < self.enlargement or shape[3] < 3:
            raise InvalidArgumentError(
                f"the pixels have the shape {tuple(shape)}, not that of RGB pictures of at least "
                f"{self.enlargement}x{self.enlargement}"
            )

        def middle(extent: int) -> slice:
            excess = extent % self.enlargement
            return slice(excess // 2, excess // 2 + extent - excess)

        return slice(None), middle(shape[1]), middle(shape[2]), slice(3)
