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

# ComfyUI gives this to every decoder that takes a timestep.
_TIMESTEP = 0.05


class ArrayVae:
    """Its pictures are [batch, height, width, RGB], from 0 to 1.

    A video VAE takes such a batch as the frames of one clip, and gives clips as
    [batch, frames, height, width, RGB].
    """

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
        # ComfyUI's latents are the VAE's own. It keeps only FLUX.2's and LTX-Video's scaled.
        patch = max((scaling["patch"] for scaling in scalings), default=1)
        self._is_scaled = patch > 1 or any(scaling["family"] == "ltx" for scaling in scalings)
        video = description["vae"].get("video", {})
        self.frame_enlargement: int | None = video.get("enlargement")
        self.latent_channels: int = description["latent"]["channels"] * patch**2
        self.enlargement: int = description["latent"]["enlargement"] * patch
        self._vae = Vae(
            model,
            backend=backend,
            precision=precision,
            timestep=_TIMESTEP if "timestep" in video else 0,
        )

    def decode(self, latent: Floats, progress: Progress | None = None) -> Floats:
        if latent.ndim == 5 and not self.frame_enlargement:
            if latent.shape[2] != 1:
                raise InvalidArgumentError(
                    f"the latent is a video of {latent.shape[2]} frames; this VAE is for pictures"
                )
            latent = latent[:, :, 0]
        with warnings.catch_warnings():
            # ComfyUI has undone the scaling, and an empty latent only looks scaled.
            warnings.filterwarnings("ignore", ".*--scaled", VaeWarning)
            picture = self._vae.decode(latent, scaled=self._is_scaled, progress=progress)
        pixels = np.ascontiguousarray(np.moveaxis(picture, 1, -1))
        # In place, since a clip is large.
        pixels += 1
        pixels /= 2
        return np.clip(pixels, 0, 1, out=pixels)

    def encode(self, pixels: Floats, progress: Progress | None = None) -> Floats:
        pixels = pixels[self.cropping(pixels.shape)]
        if self.frame_enlargement:
            pixels = pixels if pixels.ndim == 5 else pixels[np.newaxis]
            # As in ComfyUI, frames that make no whole latent frame are left out.
            pixels = pixels[:, : pixels.shape[1] - (pixels.shape[1] - 1) % self.frame_enlargement]
        picture = np.moveaxis(pixels, -1, 1) * np.float32(2) - 1
        return self._vae.encode(picture, scaled=self._is_scaled, progress=progress)

    def cropping(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """The middle of the pictures that makes whole latent pixels, without any alpha."""
        ranks = (4, 5) if self.frame_enlargement else (4,)
        if len(shape) not in ranks or min(shape[-3:-1]) < self.enlargement or shape[-1] < 3:
            raise InvalidArgumentError(
                f"the pixels have the shape {tuple(shape)}, not that of RGB pictures of at least "
                f"{self.enlargement}x{self.enlargement}"
            )

        def middle(extent: int) -> slice:
            excess = extent % self.enlargement
            return slice(excess // 2, excess // 2 + extent - excess)

        return *[slice(None)] * (len(shape) - 3), middle(shape[-3]), middle(shape[-2]), slice(3)
