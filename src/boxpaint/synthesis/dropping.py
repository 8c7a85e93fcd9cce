"""Which of a method's pictures go into the dataset."""

import itertools
from collections.abc import Iterator

from boxpaint.errors import BoxpaintError
from boxpaint.evaluation.probe import Probe
from boxpaint.layout import Layout
from boxpaint.synthesis.checking import recognised
from boxpaint.synthesis.journal import SynthesisSettings
from boxpaint.synthesis.made import Made, Method

_MOST_DROPPED, _MOST_WITHOUT_ROOM = 500, 20  # in a row


def kept_pictures(
    method: Method, first: int, settings: SynthesisSettings, probe: Probe | None
) -> Iterator[tuple[int, Made]]:
    """Samples from number `first` on, with their numbers. `probe` is needed for `min_adherence`."""
    dropped = without_room = 0
    for start in itertools.count(first - first % method.chunk, method.chunk):
        chunk = method.make(start)
        shares = _shares_recognised(chunk, None if settings.check else probe)
        for number, made, share in zip(itertools.count(start), chunk, shares):
            if number < first:
                continue
            if settings.method != "generate" and not made.new + made.failed:  # it is just a real picture
                without_room += 1
            elif share < settings.min_adherence or (made.failed and not made.new):
                dropped += 1
            else:
                dropped = without_room = 0
                yield number, made
        if without_room >= _MOST_WITHOUT_ROOM:
            raise BoxpaintError(
                f"{without_room} pictures in a row had no place for a new object, among their boxes and in "
                "surroundings like its own. Give --method generate and another --out."
            )
        if dropped > _MOST_DROPPED:
            remedy = "a lower --min-adherence" if settings.min_adherence else "--no-check"
            raise BoxpaintError(
                f"{dropped} pictures in a row failed the adherence probe. Train the model further, or give "
                f"{remedy} and another --out."
            )


def _shares_recognised(chunk: list[Made], probe: Probe | None) -> list[float]:
    """Of each picture's new objects, with those that were taken out. With no probe, the rest pass."""
    right = [Layout(objects=each.layout.objects[len(each.layout.objects) - each.new :]) for each in chunk]
    if probe:
        right = list(map(recognised, right, probe.predict([each.image for each in chunk], right)))
    asked = [each.new + each.failed for each in chunk]
    return [len(own.objects) / count if count else 1 for own, count in zip(right, asked, strict=True)]
