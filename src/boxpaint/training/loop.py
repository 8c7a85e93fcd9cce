"""The training loop. It keeps the clock, logs and saves, and knows nothing of how the objective learns.

Every rank runs it by the same clock, so all take the same turns. Only the first one writes.
"""

import time
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from boxpaint.data.dataset import Dataset
from boxpaint.errors import BoxpaintError
from boxpaint.inference.card import Card
from boxpaint.inference.model import Model
from boxpaint.runtime import distributed
from boxpaint.runtime.terminal import progress, say
from boxpaint.training.callback import Callback, Update
from boxpaint.training.card import record_scores
from boxpaint.training.clock import Clock
from boxpaint.training.run import Run, State
from boxpaint.training.samples import SampleSheet, example_layouts
from boxpaint.training.signals import held_signals
from boxpaint.training.tensorboard import Board
from boxpaint.training.trainer import Trainer
from boxpaint.training.validation import Validation

LOG_STEPS = 10  # losses stay on the device in between
SAVE_SECONDS = 60, 600  # the wait for a save is a quarter of the run so far, within these bounds
_COLD_STEPS = 500  # until then, poor pictures are no sign of collapse


@dataclass
class Loop:
    run: Run
    dataset: Dataset
    trainer: Trainer
    sheet: SampleSheet
    held_out: list[str]
    card: Card
    clock: Clock
    callback: Callback | None = None

    def __post_init__(self) -> None:
        self.config, self.objective = self.trainer.config, self.trainer.objective
        self._examples = example_layouts(self.dataset.splits["train"])
        self._saved, self._board = self.clock, Board(self.run.board_folder, self.clock.step)
        self._latest: tuple[int, Model] | None = None  # a step's snapshot serves all who ask

    def train(self, compiling: bool = False) -> None:
        """Train until the budget is spent or a signal asks to stop, and save."""
        validation = Validation(self.run, self.config, self.dataset, self.trainer.batches.device)
        if compiling:
            self.trainer.compile()
        with (
            held_signals() as asked_to_stop,
            progress("Training", 1, self.clock.progress) as bar,
        ):
            if self.clock.step == 0:
                distributed.on_rank_zero(self._save_state)
            started = time.monotonic() - self.clock.seconds
            unread: list[dict[str, Tensor]] = []
            leaving = False
            while not leaving:
                unread.append(self.trainer.step(self.clock))
                if compiling:
                    # Compiling could use the whole budget. It counts as 1 second, since rates divide by it.
                    started, compiling = time.monotonic() - self.clock.seconds - 1, False
                seconds, stopping = distributed.all_reduce_max(time.monotonic() - started, asked_to_stop())
                self.clock = self.clock.tick(seconds, self.config.steps, self.config.minutes)
                leaving = self.clock.progress >= 1 or bool(stopping)
                wait = min(max(self._saved.seconds / 4, SAVE_SECONDS[0]), SAVE_SECONDS[1])
                saving = leaving or self.clock.seconds - self._saved.seconds >= wait
                if saving or self.clock.step % LOG_STEPS == 0:
                    entry, unread = self._entry(unread), []
                    if not stopping:
                        entry |= validation.check(self.clock, self._snapshot)
                    if saving:
                        entry |= distributed.on_rank_zero(self._check_health)
                    distributed.on_rank_zero(partial(self.run.append_log, entry, self._board))
                    if saving:
                        distributed.on_rank_zero(self._save)
                        self._saved = self.clock  # on the other ranks too
                    if self.callback is not None:
                        distributed.on_rank_zero(partial(self._call_back, self.callback, entry))
                rate = self.clock.step * self.config.batch_size / self.clock.seconds
                bar.update(
                    self.clock.progress, f"step {self.clock.step:,}, {rate:.1f} pictures/s{validation.note}"
                )
            if self.clock.progress < 1:
                say(f"Stopped at step {self.clock.step:,} and saved. Give the same command again to go on.")

    def has_saved_progress(self) -> bool:
        return self._saved.step > 0 or self.run.best_path.exists()

    def publish(self) -> None:
        """Write the model and its sheet of samples."""
        model, step = self._snapshot(), self.clock.step
        record_scores(model, next((each for each in self.run.log() if each["step"] == step), {}))
        model.save(self.run.model_path)
        self.run.write_sheet(step, self.sheet.draw(model), self._board)

    def _save(self) -> None:
        self._save_state()
        self._saved = self.clock
        self.publish()

    def _call_back(self, callback: Callback, entry: dict[str, float]) -> None:
        step, is_saved = self.clock.step, self._saved == self.clock
        saved = (self._snapshot(), self.run.sheet_path(step)) if is_saved else (None, None)
        try:
            callback(Update(self.run, step, entry, *saved))
        except Exception:  # a tracker that has lost its connection must cost no training
            if not is_saved:
                self._save()
            raise

    def _check_health(self) -> dict[str, float]:
        health = self.trainer.health(self._snapshot())
        if self.clock.step > _COLD_STEPS and (symptom := health.symptom()):
            best = f", and at {self.run.best_path}" * self.run.best_path.exists()
            say(
                f"Step {self.clock.step:,}: the generator may have collapsed: {symptom}. Look at "
                f"{self.run.sheet_path(self.clock.step)}{best}. If it stays so, train again with another "
                f"--seed, or {self.objective.divergence_advice}."
            )
        return health._asdict()

    def _snapshot(self) -> Model:
        if self._latest is None or self._latest[0] != self.clock.step:
            data, generator = self.dataset, self.trainer.snapshot()
            card = self.card.model_copy(update={"steps": self.clock.step})
            model = Model(
                generator, data.classes, data.class_ids, self._examples, self.held_out, data.yolo_names, card
            )
            self._latest = self.clock.step, model
        return self._latest[1]

    def _entry(self, unread: list[dict[str, Tensor]]) -> dict[str, float]:
        own = distributed.all_gather(
            lambda: torch.stack([torch.stack([*each.values()]).detach() for each in unread]).cpu()
        )
        losses = dict(zip(unread[0], torch.stack(own).mean(0).T, strict=True))
        faults = [
            (self.clock.step - len(unread) + 1 + index, name, value)
            for name, values in losses.items()
            for index, value in enumerate(values)
            if not value.isfinite()
        ]
        if faults:
            step, name, value = min(faults, key=lambda fault: fault[0])
            raise self._diverged(f"{name} became {value.item()} at step {step:,}")
        return {
            "step": self.clock.step,
            "pictures": self.clock.step * self.config.batch_size,
            "seconds": round(self.clock.seconds, 2),
            "progress": self.clock.progress,
            "blur": self.config.curriculum.strength(self.clock.furthest),
            **{name: values.mean().item() for name, values in losses.items()},
        }

    def _save_state(self) -> None:
        state = self.objective.state_dict()
        # A step's losses come before its update, so they can be finite when its weights are not.
        if spoilt := [name for name, part in state.items() if not _finite(part)]:
            raise self._diverged(
                f"the {spoilt[0]} held values that are not finite at step {self.clock.step:,}"
            )
        self.run.write_state(State(self.clock, state))

    def _diverged(self, cause: str) -> BoxpaintError:
        return BoxpaintError(
            f"{self.run.folder}: training stopped because {cause}. The state of step "
            f"{self._saved.step:,} is kept. Learning rates that are too high are the usual cause: "
            f"{self.objective.divergence_advice} with --set, in another --out."
        )


def _finite(part: object) -> bool:
    if isinstance(part, dict):
        return all(map(_finite, part.values()))
    return not isinstance(part, Tensor) or bool(part.isfinite().all())
