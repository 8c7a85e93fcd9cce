"""`boxpaint.trial`: train one detector on real pictures alone, with copy-paste, and with synthetic ones."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

import numpy as np
import torch

from boxpaint.data.dataset import Dataset, read_dataset
from boxpaint.data.holdout import picture_digests, with_validation
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.evaluation.metrics.average_precision import Mark, Precision, average_precision
from boxpaint.runtime.allocator import keep_some_freed_memory
from boxpaint.runtime.devices import DeviceLike, choose_device
from boxpaint.runtime.extras import import_extra
from boxpaint.runtime.files import StrPath
from boxpaint.runtime.terminal import progress, say
from boxpaint.synthesis.journal import RECORD_NAME
from boxpaint.trials.copy_paste import copy_paste
from boxpaint.trials.detector import Detector, load_resnet
from boxpaint.trials.leaks import require_no_leak
from boxpaint.trials.result import PASTED, REAL, SYNTHETIC, Trial
from boxpaint.trials.windows import WINDOW, Windows, examples_of, usual_sides, working_side

_MOST_TRAINING, _MOST_SCORED = 2000, 300  # pictures
_PASTED_PICTURES, _MOST_PASTED_PIXELS = 400, 200_000_000
_MOST_SEEDS = 100
_MOST_WORKERS = 4  # about a fifth of a step is Python, which runs in one thread at a time

Job = TypeVar("Job")
Result = TypeVar("Result")


def trial(
    dataset: Dataset | StrPath,
    synthetic: Dataset | StrPath,
    *,
    split: str | None = None,
    seeds: int = 3,
    steps: int = 2000,
    mirror: bool = True,
    device: DeviceLike = None,
) -> Trial:
    """Find out whether a synthetic dataset helps a small detector, and more than pasting real boxes does.

    Args:
        dataset: the real dataset or its path.
        synthetic: a labelled dataset made from its training split, by `synthesize` or anything else.
        split: "val" or "test", to score on. Default: "test" if there is one.
        seeds: detectors for each kind of training data. A verdict needs two.
        steps: for each detector.
        mirror: let the detector's augmentation mirror pictures, left to right.
        device: default: a GPU, if there is one.

    Returns:
        The scores and a verdict. Print it for a table.
    """
    if not (1 <= seeds <= _MOST_SEEDS and steps >= 1):
        raise BoxpaintError(
            f"give from 1 to {_MOST_SEEDS} seeds and at least 1 step, not {seeds} and {steps}."
        )
    for module in "pycocotools", "scipy":  # now, and not after the training
        import_extra(module, "evaluate")
    dataset, synthetic = (
        each if isinstance(each, Dataset) else read_dataset(each) for each in (dataset, synthetic)
    )
    if (dataset.path / RECORD_NAME).is_file():
        raise BoxpaintError(
            f"{dataset.path}: is a synthetic dataset. Give the real one first, and then this."
        )
    dataset, chosen = with_validation(dataset), choose_device(device)
    split = _split_to_score(dataset, split)
    real, made = dataset.splits["train"], _synthetic_pictures(synthetic, dataset)
    require_no_leak(dataset.splits[split], real, synthetic)

    side, classes, resnet = working_side(real), dataset.classes, load_resnet()
    if large := [classes[label] for label, usual in usual_sides(real).items() if usual * side > WINDOW]:
        say(f"Too large beside the other classes for this detector to learn well: {', '.join(large)}.")
    own, added, scored = (
        examples_of(_at_most(each, most, title), side, classes)
        for each, most, title in [
            (real, _MOST_TRAINING, "real training"),
            (made, _MOST_TRAINING, "synthetic"),
            (dataset.splits[split], _MOST_SCORED, split),
        ]
    )
    truth = [
        Mark(picture, classes[label], box)
        for picture, each in enumerate(scored)
        for box, label in zip(each.boxes.tolist(), each.labels, strict=True)
    ]
    if not truth or not any(len(each.labels) for each in own):
        raise BoxpaintError(
            f"{dataset.path}: too few of its pictures have boxes. Leave out some of the others."
        )
    count = min(_PASTED_PICTURES, _MOST_PASTED_PIXELS // side**2)
    pasted = {
        arm: copy_paste(own, count, match_rings)
        for arm, match_rings in zip(PASTED, (False, True), strict=True)
    }
    arms = {REAL: own, **pasted, SYNTHETIC: added}
    jobs = [(arm, seed) for seed in range(seeds) for arm in arms]

    def run(job: tuple[str, int], after_step: Callable[[], None]) -> list[Mark]:
        detector = Detector(resnet, classes, job[1], chosen)
        detector.fit([Windows(own, mirror), Windows(arms[job[0]], mirror)], steps, after_step)
        return detector.detect(scored)

    keep_some_freed_memory()
    runs: dict[str, list[Precision]] = {arm: [] for arm in arms}
    for (arm, _), found in zip(jobs, _side_by_side(run, jobs, steps, chosen), strict=True):
        runs[arm].append(average_precision(truth, found, classes))
    boxes = Counter(each.label for each in truth)
    return Trial(runs, split, len(scored), {name: boxes[name] for name in classes if boxes[name]}, steps)


def _split_to_score(dataset: Dataset, name: str | None) -> str:
    others = [each for each in dataset.splits if each != "train"]
    if not others:
        raise BoxpaintError(f"{dataset.path}: has no pictures to score on. Add a validation or a test split.")
    if name is not None and name not in others:
        raise BoxpaintError(f"{dataset.path}: to score on, {unknown_name('split', name, others)}")
    for each in "train", (name := name or others[-1]):
        if not len(dataset.splits[each].labels):
            raise BoxpaintError(
                f"{dataset.path}: its split {each} has no boxes. Label it, or choose another --split."
            )
    return name


def _synthetic_pictures(synthetic: Dataset, dataset: Dataset) -> Split:
    """Its training split, less any copies of the real one."""
    if unknown := sorted(set(synthetic.classes).difference(dataset.classes)):
        raise BoxpaintError(f"{synthetic.path}: {unknown_name('class', unknown[0], dataset.classes)}")
    made = synthetic.splits.get("train")
    if made:
        is_copy = np.isin(picture_digests(made), picture_digests(dataset.splits["train"]))
        made = made.where(~is_copy)
    if not made:
        raise BoxpaintError(
            f"{synthetic.path}: has only the real training pictures. Give the folder of synthetic ones."
        )
    return made


def _at_most(split: Split, most: int, title: str) -> Split:
    if len(split) > most:
        say(f"Using {most:,} of the {len(split):,} {title} pictures.")
    return split.where(np.random.default_rng(0).permutation(len(split)) < most)


def _side_by_side(
    run: Callable[[Job, Callable[[], None]], Result], jobs: Sequence[Job], steps: int, device: torch.device
) -> list[Result]:
    """On a CPU, a job on each core is much faster than each job on all cores."""
    cores, stop, lock = torch.get_num_threads(), threading.Event(), threading.Lock()
    workers = min(cores, len(jobs), _MOST_WORKERS) if device.type == "cpu" else 1
    with (
        progress(f"Training {len(jobs)} detectors", steps * len(jobs)) as bar,
        ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(cores // workers,)) as pool,
    ):

        def after_step() -> None:
            if stop.is_set():
                raise InterruptedError
            with lock:
                bar.advance()

        try:
            futures = [pool.submit(run, job, after_step) for job in jobs]
            for future in as_completed(futures):
                future.result()
            return [each.result() for each in futures]
        finally:  # Ctrl-C or one failure ends them all
            stop.set()
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)
