"""What a GAN's generator pays beside the adversarial loss. `registry.LOSS_TERMS` lists them."""
