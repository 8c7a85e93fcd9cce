"""Options of the commands that paint with a diffusion model."""

from typing import Annotated

import typer

SamplingSteps = Annotated[
    int | None,
    typer.Option(metavar="N", help="For a diffusion model: denoising steps. Default: the model's."),
]
Guidance = Annotated[
    float | None,
    typer.Option(
        metavar="SCALE", help="For a diffusion model: how hard to follow the layout; 1 is unguided."
    ),
]
