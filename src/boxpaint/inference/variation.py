"""Varying a picture: drawing some of its sources of randomness again, or walking from one draw to another."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import torch
from torch import Tensor

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.inference.latents import Latents, draws_for, with_seeds
from boxpaint.layout import Layout
from boxpaint.runtime.seeds import derive_seed

SOURCES = ("image", "objects", "noise")


def variations(
    layout: Layout, count: int, vary: Collection[str] = SOURCES, seed: int = 0, position: int = 0
) -> list[Layout]:
    """`count` layouts with all their seeds, which differ only in the sources named in `vary`.

    The first is `layout` as `Model.generate` seeds it. Objects that carry a seed always keep it.
    """
    for source in set(vary) - set(SOURCES):
        raise BoxpaintError(unknown_name("source of variation", source, SOURCES))
    first = with_seeds(layout, seed, position)
    return [variation(layout, first, sample, vary) for sample in range(count)]


def variation(layout: Layout, first: Layout, sample: int, vary: Collection[str] = SOURCES) -> Layout:
    """One of `variations`. `first` is `layout` with its seeds."""
    if sample == 0:
        return first
    assert first.seed is not None
    noise_seed = first.seed if first.noise_seed is None else first.noise_seed
    fresh = with_seeds(layout.model_copy(update={"seed": derive_seed(first.seed, "sample", sample)}), 0, 0)
    changes = {
        "seed": (fresh if "image" in vary else first).seed,
        "objects": (fresh if "objects" in vary else first).objects,
        "noise_seed": fresh.seed if "noise" in vary else noise_seed,
    }
    return first.model_copy(update=changes)


def interpolate(start: Layout, end: Layout, steps: int, seed: int = 0) -> tuple[list[Layout], Latents]:
    """Layouts and latents for `Model.generate` that lead from `start` to `end`, both included.

    The two must list the same classes. Boxes move in straight lines and latents along arcs, which keeps
    their length typical. The layer noise stays as at the start.
    """
    if [each.label for each in start.objects] != [each.label for each in end.objects] or steps < 2:
        raise BoxpaintError(
            "interpolation takes 2 steps or more, between layouts of the same classes in the same order."
        )
    ends = with_seeds(start, seed, 0), with_seeds(end, seed, 1)
    first, last = (draws_for(ends, slice(index, index + 1), 0, Latents()) for index in range(2))
    amounts = [step / (steps - 1) for step in range(steps)]
    latents = Latents(
        image=torch.cat([_along_arc(first.image, last.image, amount) for amount in amounts]),
        objects=[_along_arc(first.objects, last.objects, amount) for amount in amounts],
    )
    return [_moved(ends[0], end, amount) for amount in amounts], latents


@dataclass(frozen=True)
class Sampling:
    """Which pictures to paint of each layout."""

    samples: int = 1
    seed: int = 0
    vary: tuple[str, ...] = SOURCES
    interpolate: bool = False  # samples walk from one draw to another
    truncation: float | None = None  # in place of each layout's own
    noise: float = 1.0
    taint: float = 0.0

    def __post_init__(self) -> None:
        if self.interpolate and (self.samples < 2 or not {"image", "objects"} & set(self.vary)):
            raise BoxpaintError("--interpolate needs --samples of 2 or more, and image or objects in --vary.")
        if not self.vary:
            raise BoxpaintError(f"--vary is empty. Name one or more of {', '.join(SOURCES)}.")
        if self.truncation is not None and not 0 <= self.truncation <= 2:
            raise BoxpaintError(f"--truncation is {self.truncation}; it must be from 0 to 2.")

    def expand(self, layouts: Iterable[Layout]) -> tuple[list[Layout], Latents]:
        """Each layout's samples in turn, with all their seeds."""
        if self.truncation is not None:
            layouts = (layout.model_copy(update={"truncation": self.truncation}) for layout in layouts)
        drawn = 2 if self.interpolate else self.samples
        groups = [
            variations(each, drawn, self.vary, self.seed, position) for position, each in enumerate(layouts)
        ]
        latents = Latents()
        if self.interpolate:
            walks = [interpolate(start, end, self.samples) for start, end in groups]
            groups, latents = [steps for steps, _ in walks], _joined([latents for _, latents in walks])
        return list(chain.from_iterable(groups)), replace(latents, noise=self.noise, taint=self.taint)


def _joined(walks: Sequence[Latents]) -> Latents:
    """The latents of several interpolations, one after another."""
    return Latents(
        image=torch.cat([torch.as_tensor(walk.image) for walk in walks]),
        objects=[z for walk in walks for z in walk.objects or ()],
    )


def _moved(start: Layout, end: Layout, amount: float) -> Layout:
    objects = [
        one.model_copy(
            update={"box": tuple(a + amount * (b - a) for a, b in zip(one.box, other.box, strict=True))}
        )
        for one, other in zip(start.objects, end.objects, strict=True)
    ]
    return start.model_copy(update={"objects": objects})


def _along_arc(start: Tensor, end: Tensor, amount: float) -> Tensor:
    """Spherical interpolation of rows. Written with sinc, it holds for equal rows too."""
    turns = torch.cosine_similarity(start, end).clamp(-1, 1).acos()[:, None] / torch.pi
    weights = [share * (share * turns).sinc() / turns.sinc() for share in (1 - amount, amount)]
    return weights[0] * start + weights[1] * end
