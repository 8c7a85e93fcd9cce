"""A trained model: its file, its latents, and painting with it."""
