"""Extending a run in place, the callback, and sample pictures in TensorBoard."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.evaluation.compare import compare_runs
from boxpaint.training import loop
from boxpaint.training.clock import Clock
from boxpaint.training.run import Run
from boxpaint.training.trainer import Trainer

UNSCHEDULED = tiny.training(curriculum={"name": "none"})
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def folder(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.folder, tmp_path / "run")


def test_with_no_schedule_an_extended_run_is_the_longer_run(scenes, tmp_path):
    straight = boxpaint.train(scenes, tmp_path / "straight", steps=5, **UNSCHEDULED)
    short = boxpaint.train(scenes, tmp_path / "run", steps=2, **UNSCHEDULED).model_path.read_bytes()
    run = boxpaint.train(scenes, tmp_path / "run", steps=5, **UNSCHEDULED)
    assert run.model_path.read_bytes() == straight.model_path.read_bytes()
    assert (run.folder / "step-00000002.safetensors").read_bytes() == short
    assert [entry["step"] for entry in run.log()] == [2, 5]
    assert len(compare_runs([run, straight]).groups) == 2

    events = EventAccumulator(str(run.board_folder)).Reload()
    assert [each.step for each in events.Scalars("generator_loss")] == [2, 5]
    assert [each.step for each in events.Images("samples")] == [2, 5]
    files = io.BytesIO(events.Images("samples")[1].encoded_image_string), run.sheet_path(5)
    assert np.abs(np.subtract(*(np.asarray(Image.open(each), int) for each in files))).mean() < 3

    before = tiny.files_in(run.folder)
    boxpaint.train(scenes, run, steps=5, **UNSCHEDULED)
    assert tiny.files_in(run.folder) == before


def test_rates_follow_the_new_budget_and_the_curriculum_stays_over(scenes, folder, monkeypatch):
    rates, eased, plain = [], [], boxpaint.ObjBlur.ease

    def step(self, clock, plain=Trainer.step):
        rates.append(clock.progress)
        return plain(self, clock)

    monkeypatch.setattr(Trainer, "step", step)
    monkeypatch.setattr(boxpaint.ObjBlur, "ease", lambda *given: eased.append(given[4]) or plain(*given))
    boxpaint.train(scenes, folder, steps=8, **tiny.TRAINING)
    assert (rates, eased) == ([6 / 8, 7 / 8], [1, 1])


def test_an_unfinished_curriculum_waits_for_the_longer_run_to_catch_up():
    clock, seen = Clock(2, 2, 0.5).against(8, None), []
    while clock.progress < 1:
        seen.append(clock.furthest)
        clock = clock.tick(0, 8, None)
    assert seen == [0.5, 0.5, 0.5, 0.625, 0.75, 0.875]


def test_a_budget_may_change_its_unit(scenes, tmp_path, monkeypatch):
    ticks = iter(range(10_000))
    monkeypatch.setattr(loop, "time", type("SecondAStep", (), {"monotonic": lambda: next(ticks)}))
    for budget in {"steps": 2}, {"minutes": 0.05}, {"steps": 4}:
        run = boxpaint.train(scenes, tmp_path, **budget, **tiny.TRAINING)
    assert [entry["step"] for entry in run.log()] == [2, 3, 4]
    assert run.read_record().earlier_budgets == ("2 steps", "0.05 minutes")


@pytest.mark.parametrize("budget", [{"steps": 5}, {"minutes": 1e-6}])
def test_a_budget_that_is_spent_is_refused(scenes, folder, budget):
    before = tiny.files_in(folder)
    with pytest.raises(BoxpaintError, match=r"a run of 6 steps.*would not extend it"):
        boxpaint.train(scenes, folder, **budget, **tiny.TRAINING)
    assert tiny.files_in(folder) == before


def test_a_kill_just_after_the_budget_grew_loses_nothing(scenes, folder, tmp_path, monkeypatch):
    unbroken = boxpaint.train(scenes, shutil.copytree(folder, tmp_path / "copy"), steps=8, **tiny.TRAINING)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Run, "begin", lambda *_: exit())
        boxpaint.train(scenes, folder, steps=8, **tiny.TRAINING)
    run = boxpaint.train(scenes, folder, steps=8, **tiny.TRAINING)
    assert run.model_path.read_bytes() == unbroken.model_path.read_bytes()
    assert run.read_record() == unbroken.read_record()


@pytest.mark.parametrize("version", ["version-1-fast", "version-2"])
def test_a_run_of_an_earlier_version_is_extended(version, cli, tmp_path):
    run, stored = Run(shutil.copytree(STORED / version / "run", tmp_path / "run")), STORED / version
    before = run.read_record()
    steps, options = before.config.steps + 1, (stored / "options.txt").read_text().split()
    for _ in range(2):
        assert cli("train", stored / "data", "--out", run.folder, *options, "--steps", steps)[0] == 0
    after = run.read_record()
    assert (after.origin, after.held_out, after.format_version) == (before.origin, before.held_out, 3)
    assert boxpaint.load(run).card.steps == steps


def test_the_callback_hears_of_each_entry_and_each_save(scenes, tiny_run, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "LOG_STEPS", 4)
    heard = []
    run = boxpaint.train(scenes, tmp_path, steps=6, callback=heard.append, **tiny.TRAINING)
    assert [each.values for each in heard] == run.log()
    assert [(each.step, each.sheet) for each in heard] == [(4, None), (6, run.sheet_path(6))]
    assert (heard[0].model, heard[1].model.to_bytes()) == (None, tiny_run.model_path.read_bytes())


def test_a_callback_that_fails_costs_no_training(scenes, tiny_run, tmp_path, monkeypatch):
    def offline(update):
        raise RuntimeError("the tracker is down")

    monkeypatch.setattr(loop, "LOG_STEPS", 4)
    with pytest.raises(RuntimeError, match="tracker is down"):
        boxpaint.train(scenes, tmp_path, steps=6, callback=offline, **tiny.TRAINING)
    assert Run(tmp_path).read_state().clock.step == boxpaint.load(tmp_path).card.steps == 4
    run = boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)
    assert run.model_path.read_bytes() == tiny_run.model_path.read_bytes()
