"""LAMA's generator, of which LostGAN is a configuration."""
