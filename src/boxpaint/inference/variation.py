"""Varying a picture: drawing some of its sources of randomness again, or walking from one draw to another."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.inference.latents import Latents, inputs_for, with_seeds
from boxpaint.layout import Layout
from boxpaint.runtime.seeds import derive_seed

SOURCES = ("image", "objects", "noise")
_BATCH = 256

# One picture: its layout and, unless they come from its seeds, its latents [1, Z] and [O, Z].
_Step = tuple[Layout, tuple[Tensor, Tensor] | None]


def variations(
    layout: Layout, count: int, vary: Collection[str] = SOURCES, seed: int = 0, position: int = 0
) -> list[Layout]:
    """Copies of a layout that differ only in some sources of randomness.

    Args:
        layout: objects that carry a seed always keep it.
        count: how many copies.
        vary: any of "image" (the style), "objects" (their shapes and looks) and "noise" (the layer noise).
        seed, position: the first copy is `layout` as `Model.generate` seeds it at this place in a list.

    Returns:
        Layouts with all their seeds.
    """
    _require_sources(vary)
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
    """Walk from one layout's picture to another's.

    Boxes move in straight lines and latents along arcs, which keeps their length typical. The layer noise
    stays as at the start.

    Args:
        start, end: layouts of the same classes, in the same order.
        steps: how many pictures, both ends included.
        seed: stands in for the seeds that the layouts do not carry.

    Returns:
        The layouts and the latents to give to `Model.generate`.
    """
    if [each.label for each in start.objects] != [each.label for each in end.objects] or steps < 2:
        raise BoxpaintError(
            "interpolation takes 2 steps or more, between layouts of the same classes in the same order."
        )
    return _joined(list(_walk(with_seeds(start, seed, 0), with_seeds(end, seed, 1), steps)))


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
        _require_sources(self.vary)
        Latents(noise=self.noise, taint=self.taint).checked([])
        if not self.vary:
            raise BoxpaintError(f"--vary is empty. Name one or more of {', '.join(SOURCES)}.")
        if self.truncation is not None and not 0 <= self.truncation <= 2:
            raise BoxpaintError(f"--truncation is {self.truncation}; it must be from 0 to 2.")

    def batches(self, layouts: Iterable[Layout]) -> Iterator[tuple[list[Layout], Latents]]:
        """Each layout's samples in turn, with all their seeds. Only a batch is in memory at a time."""
        steps = (step for position, each in enumerate(layouts) for step in self._samples(each, position))
        while batch := list(islice(steps, _BATCH)):
            seeded, latents = _joined(batch)
            yield seeded, replace(latents, noise=self.noise, taint=self.taint)

    def _samples(self, layout: Layout, position: int) -> Iterator[_Step]:
        if self.truncation is not None:
            layout = layout.model_copy(update={"truncation": self.truncation})
        first = with_seeds(layout, self.seed, position)
        if self.interpolate:
            return _walk(first, variation(layout, first, 1, self.vary), self.samples)
        return ((variation(layout, first, sample, self.vary), None) for sample in range(self.samples))


def _require_sources(vary: Collection[str]) -> None:
    for source in set(vary) - set(SOURCES):
        raise BoxpaintError(unknown_name("source of variation", source, SOURCES))


def _walk(start: Layout, end: Layout, steps: int) -> Iterator[_Step]:
    first, last = (inputs_for([each], slice(0, 1), 0, Latents()) for each in (start, end))
    for step in range(steps):
        amount = step / (steps - 1)
        latents = _along_arc(first.image, last.image, amount), _along_arc(first.objects, last.objects, amount)
        yield _moved(start, end, amount), latents


def _joined(steps: Sequence[_Step]) -> tuple[list[Layout], Latents]:
    layouts, given = [layout for layout, _ in steps], [latents for _, latents in steps if latents]
    if not given:
        return layouts, Latents()
    return layouts, Latents(torch.cat([image for image, _ in given]), [objects for _, objects in given])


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
