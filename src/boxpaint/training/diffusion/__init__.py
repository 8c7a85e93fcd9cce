"""Training the family `diffusion`."""
