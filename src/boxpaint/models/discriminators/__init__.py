"""The discriminators, which any GAN family may train against."""
