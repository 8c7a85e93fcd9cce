"""The method `generate`: whole pictures, painted from new layouts."""

from functools import partial

from boxpaint.evaluation.probe import Probe
from boxpaint.inference.model import Model
from boxpaint.size import MIN_SIDE, Size
from boxpaint.synthesis.checking import painted_and_checked
from boxpaint.synthesis.made import Made
from boxpaint.synthesis.sampler import LayoutSampler

_MOST_ENLARGED = 2  # beyond the model's size, pictures only grow softer


class GeneratedPictures:
    def __init__(self, model: Model, sampler: LayoutSampler, probe: Probe | None, at_real_size: bool) -> None:
        self._model, self._sampler, self._probe = model, sampler, probe
        self._at_real_size = at_real_size and model.capabilities.any_size
        self.chunk = 1 if self._at_real_size else 32

    def make(self, first: int) -> list[Made]:
        samples = [self._sampler.sample(first + place) for place in range(self.chunk)]
        size = self._model.size
        if self._at_real_size:
            real = samples[0].size
            width, height = real.scaled(min(_MOST_ENLARGED * max(size) / max(real), 1))
            size = Size(max(width, MIN_SIDE), max(height, MIN_SIDE))
        layouts = [each.layout for each in samples]
        pictures = painted_and_checked(partial(self._model.generate, size=size), layouts, self._probe)
        return [
            Made(
                image, kept, sample.origins, len(kept.objects), len(sample.layout.objects) - len(kept.objects)
            )
            for sample, (image, kept) in zip(samples, pictures, strict=True)
        ]
