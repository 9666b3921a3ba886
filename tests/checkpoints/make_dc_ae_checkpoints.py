"""Writes the small DC-AEs in made/, as make_checkpoints.py does the other VAEs of pictures.

PYTHONPATH=tests/families python tests/checkpoints/make_dc_ae_checkpoints.py
"""

import torch
from safetensors.torch import save_file

from emulation import emulate, snr
from make_cases import DC_AE_IN, SANA
from make_checkpoints import MADE, randomize


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    for name, build in {"dc_ae_sana": SANA, "dc_ae_in": DC_AE_IN}.items():
        vae = build().eval()
        for key, tensor in vae.state_dict().items():
            if key.endswith("running_var"):
                tensor += 2
        randomize(vae)
        scaled, picture = torch.randn(1, 8, 3, 5), torch.rand(1, 3, 32, 40) * 2 - 1
        latent = scaled / vae.config.scaling_factor
        results = {"scaled": scaled, "latent": latent, "picture": picture}
        for key, part, given in ("decoded", vae.decoder, latent), ("encoded", vae.encoder, picture):
            results[key] = part(given).contiguous()
            results[f"{key}_emulated_snr"] = torch.tensor(snr(results[key], emulate(part, given)))
        vae.half().save_pretrained(MADE / name)
        save_file(results, MADE / f"{name}_results.safetensors")


if __name__ == "__main__":
    main()
