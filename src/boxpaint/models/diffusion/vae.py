"""The frozen VAE of a latent diffusion model. Model files and runs hold its name, not its weights."""

from functools import lru_cache
from typing import Any

import torch

from boxpaint.errors import BoxpaintError
from boxpaint.pretrained import load_vae

VAE_CHANNELS, VAE_STRIDE = 4, 8
_HINT = "The setting generator.vae names it. A folder of that name in the working directory serves too."


@lru_cache(maxsize=2)  # a run's snapshots share it
def shared_vae(source: str, device: torch.device) -> Any:
    with torch.inference_mode(False):  # it may be loaded for painting, and then serve training
        vae = load_vae(source, _HINT).to(device)
    found = vae.config.latent_channels, 2 ** (len(vae.config.block_out_channels) - 1)
    if found != (VAE_CHANNELS, VAE_STRIDE):
        raise BoxpaintError(
            f"{source}: its latents have {found[0]} channels at 1/{found[1]} of the size, not "
            f"{VAE_CHANNELS} at 1/{VAE_STRIDE}. Use --set generator.vae=stabilityai/sd-vae-ft-mse."
        )
    vae.enable_slicing()  # a picture at a time, since its maps are far larger than the U-Net's
    return vae
