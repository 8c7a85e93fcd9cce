"""Cheap scores during training, within a share of its time, and the best model so far."""

import json
import math
import time
from collections.abc import Callable
from functools import cached_property

import torch
from PIL.Image import Image
from torch import Tensor

from boxpaint.data.dataset import Dataset
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.evaluation.extractors import Network, load_network
from boxpaint.evaluation.features import extract, features_of
from boxpaint.evaluation.metrics.distances import frechet_distance
from boxpaint.evaluation.pictures import Pictures, some_of
from boxpaint.evaluation.probe import Probe, fit_probe, mean_accuracy
from boxpaint.inference.latents import with_seeds
from boxpaint.inference.model import Model
from boxpaint.pretrained import is_at_hand
from boxpaint.runtime import distributed
from boxpaint.runtime.cache import scratch_folder
from boxpaint.runtime.files import write_whole
from boxpaint.runtime.terminal import say
from boxpaint.training.card import record_scores
from boxpaint.training.clock import Clock
from boxpaint.training.config import Config
from boxpaint.training.run import Run

# Guesses at what the first check costs beyond the others: the network and the probe, and decoding a pixel.
_START_SECONDS, _SECONDS_A_PIXEL = 2.5, 1e-8
_FIRST_AT, _MOST_CHECKS = 0.2, 40
_LARGEST_SIDE, _CROP_SIDE = 128, 64
_FITTED_CROPS, _JUDGED_CROPS = 800, 200


class ValidationTimer:
    """Spreads checks evenly over what is left of a run, as many as its share of the time pays for."""

    def __init__(self, share: float, start_seconds: float, steps_a_check: float) -> None:
        """The last two are guesses, which count only until a check has been timed."""
        self._share, self._start_seconds, self._steps_a_check = share, start_seconds, steps_a_check
        self._costs: list[float] = []
        self._last = 0.0

    def record(self, progress: float, seconds: float) -> None:
        self._last = progress
        self._costs.append(seconds)

    def is_due(self, clock: Clock) -> bool:
        budget = self._share * clock.seconds / clock.progress
        if not self._costs:
            # An early model can be called the best only if the last one is scored too.
            checks = 1 if clock.progress >= 1 else 2
            guess = self._start_seconds + checks * self._steps_a_check * clock.seconds / clock.step
            return budget * min(clock.progress / _FIRST_AT, 1) >= guess
        affordable = (budget - sum(self._costs)) // max(self._costs[-1], 1e-3)
        gap = max((1 - self._last) / max(affordable, 1), 1 / _MOST_CHECKS)
        return clock.progress >= 1 or (self._last + gap <= clock.progress <= 1 - gap / 2)


class Validation:
    """It paints with a copy of the generator and draws from none of training's streams.

    Each rank paints a share of the layouts and takes their features. The first rank scores them all.
    """

    def __init__(self, run: Run, config: Config, dataset: Dataset, device: torch.device) -> None:
        self._run, self._dataset, self._device = run, dataset, device
        self._settings, self._size = config.validation, config.generator.size
        self._is_on = self._settings.share > 0
        # Whole pictures are scored at 128 px at most, which would hide all that a full-size model is for.
        self._on_crops = config.generator.capabilities.any_size
        self.note = ""  # the latest scores, for the progress bar
        sizes = (
            dataset.splits["val"].sizes[: self._settings.layouts].tolist() if "val" in dataset.splits else []
        )
        start_seconds = _START_SECONDS + _SECONDS_A_PIXEL * sum(map(math.prod, sizes))
        # Scoring takes about half as long as training on as many pixels, and the snapshot three steps.
        batch_pixels = config.batch_size * math.prod(config.generator.training_size)
        steps_a_picture = min(math.prod(self._size) / batch_pixels / 2, 1)
        self._timer = ValidationTimer(self._settings.share, start_seconds, len(sizes) * steps_a_picture + 3)
        for entry in distributed.on_rank_zero(run.log):
            if "validation_seconds" in entry:
                then = Clock(int(entry["step"]), entry["seconds"]).against(config.steps, config.minutes)
                self._timer.record(then.progress, entry["validation_seconds"])
        if self._is_on and len(sizes) < 2:
            self._turn_off("the dataset has fewer than two validation pictures.")
        elif self._is_on and not all(distributed.all_gather(lambda: is_at_hand(self._settings.network))):
            source = self._settings.network
            self._turn_off(
                f"its network {source} is not on this computer. To have it, run `hf download {source}` "
                "before training, or name a folder with --set validation.network=FOLDER."
            )

    def check(self, clock: Clock, snapshot: Callable[[], Model]) -> dict[str, float]:
        """If a check is due, its entries for the log. One that fails does not stop the training."""
        if not self._is_on:
            return {}
        if not self._timer.is_due(clock):
            if clock.progress >= 1:
                say("The run was too short to validate in its share of the time. Use `boxpaint evaluate`.")
            return {}
        started, model = time.monotonic(), snapshot()
        try:
            shares = distributed.all_gather(lambda: self._paint_share(model))
            scores = distributed.on_rank_zero(lambda: self._score(shares))
        except BoxpaintError as error:
            self._turn_off(str(error))
            return {}
        is_best = distributed.on_rank_zero(lambda: self._keep_if_best(model, clock.step, scores))
        self.note = "".join(f", {name.partition('-')[0]} {value:.3f}" for name, value in scores.items())
        say(f"Step {clock.step:,}{self.note}" + f". The best so far: {self._run.best_path}" * is_best)
        (seconds,) = distributed.all_reduce_max(round(time.monotonic() - started, 2))
        self._timer.record(clock.progress, seconds)
        return scores | {"validation_seconds": seconds}

    def _turn_off(self, cause: str) -> None:
        self._is_on = False
        say(f"Validation is off: {cause}")

    def _paint_share(self, model: Model) -> tuple[list[Image], Tensor]:
        seeded = [with_seeds(layout, 0, position) for position, layout in enumerate(self._real.layouts)]
        own = distributed.shard(len(seeded), distributed.rank(), distributed.world_size())
        images = [each.image for each in model.paint(seeded[own], shapes=self._split.sizes[own].tolist())]
        whole = [] if self._on_crops else images
        return images, extract("Validating", self._network, len(whole), whole)

    def _score(self, shares: list[tuple[list[Image], Tensor]]) -> dict[str, float]:
        network, real = self._network, self._real
        per_class = max(_JUDGED_CROPS // len(real.classes), 4)
        crops = real.objects.at_most(per_class) if self._on_crops else None
        if crops is not None and len(crops.labels) < 2:
            raise BoxpaintError("the validation pictures have fewer than two boxes.")
        with scratch_folder() as scratch:
            images = (image for images, _ in shares for image in images)
            painted = real.like("validation", scratch / "generated.rgb", images)
            classes = self._probe.judge(painted, per_class)
            if crops is None:
                features = torch.cat([features for images, features in shares if images])
            else:
                features = features_of(network, painted, crops)
        # Not KID: on so few of these features, it ranked models against the order of `fd-dinov2`.
        distance = frechet_distance(features, features_of(network, real, crops))
        adherence = {f"adherence-{self._probe.network.name}": mean_accuracy(classes)} if classes else {}
        return {f"fd-{'crops-' * self._on_crops}{network.name}": distance} | adherence

    def _keep_if_best(self, model: Model, step: int, scores: dict[str, float]) -> bool:
        """The record lies beside the model and not in the log, which loses its end when a run is killed."""
        record, (name, distance) = self._run.best_path.with_suffix(".json"), next(iter(scores.items()))
        try:
            if self._run.best_path.exists() and json.loads(record.read_bytes())[name] <= distance:
                return False
        except (OSError, ValueError, KeyError, TypeError):  # nothing to compare with
            pass
        if not all(each.isfinite().all() for each in model.weights().values()):
            return False
        record_scores(model, scores)
        model.save(self._run.best_path)
        write_whole(record, json.dumps({"step": step} | scores).encode() + b"\n")
        return True

    @cached_property
    def _network(self) -> Network:
        side = _CROP_SIDE if self._on_crops else min(max(self._size), _LARGEST_SIDE)
        return load_network("resnet18", self._device, self._settings.network, side, "Training goes on.")

    @cached_property
    def _real(self) -> Pictures:
        return Pictures.of_split("real", self._split, self._size)

    @cached_property
    def _split(self) -> Split:
        return some_of(self._dataset.splits["val"], self._settings.layouts)

    @cached_property
    def _probe(self) -> Probe:
        is_decoded = not self._on_crops  # patches come from pictures in their own shapes
        return fit_probe(
            self._dataset,
            self._size,
            network=self._network,
            crops_in_all=_FITTED_CROPS,
            is_decoded=is_decoded,
        )
