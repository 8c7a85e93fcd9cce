"""The family `diffusion`: a U-Net that turns noise into a picture of the layout, step by step."""
