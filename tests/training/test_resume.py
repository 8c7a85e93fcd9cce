"""Stopping, failing and resuming."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tiny
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.registry import PRESETS
from boxpaint.training import loop
from boxpaint.training.gan.objective import Gan
from boxpaint.training.tensorboard import Board


def after_step(monkeypatch, step, action):
    """Call `action(objective)` at the end of the step that brings the count to `step`."""
    plain = Gan.step

    def hooked(self, batch, clock, random):
        losses = plain(self, batch, clock, random)
        if clock.step + 1 == step:
            action(self)
        return losses

    monkeypatch.setattr(Gan, "step", hooked)


def interrupted(monkeypatch, step, *arguments, **options):
    with monkeypatch.context() as patch:
        after_step(patch, step, lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            boxpaint.train(*arguments, **options)


@pytest.mark.parametrize(("preset", "discriminator"), [("fast", "projected"), ("lama", "resnet")])
def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(
    scenes, tmp_path, monkeypatch, preset, discriminator
):
    options = tiny.training(discriminator={"name": discriminator, "width": 4}) | {
        "steps": 18,
        "preset": preset,
    }
    unbroken = boxpaint.train(scenes, tmp_path / "unbroken", **options)
    for step in 3, 16:  # 16 is in the second epoch
        interrupted(monkeypatch, step, scenes, tmp_path / "broken", **options)
        assert boxpaint.Run(tmp_path / "broken").read_state().clock.step == step
    resumed = boxpaint.train(scenes, tmp_path / "broken", **options)
    assert resumed.model_path.read_bytes() == unbroken.model_path.read_bytes()
    assert [entry["step"] for entry in resumed.log()] == [3, 10, 16, 18]
    reseeded = boxpaint.train(scenes, tmp_path / "reseeded", seed=1, **options)
    assert reseeded.model_path.read_bytes() != unbroken.model_path.read_bytes()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send these signals to a process")
@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, 130)])
def test_a_signal_saves_before_the_command_ends(scenes, tmp_path, number, code):
    run = boxpaint.Run(tmp_path / "run")
    command = [sys.executable, "-m", "boxpaint", "train", scenes, "--out", run, "--minutes=2"]
    with subprocess.Popen(
        [*command, *tiny.training_arguments()],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while not run.log() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        messages = process.communicate()[1]
    assert process.returncode == code
    assert "same command again" in messages
    assert "Traceback" not in messages
    assert run.read_state().clock.step == run.log()[-1]["step"] >= 10
    assert boxpaint.load(run).size == (32, 32)


def test_a_budget_in_minutes_counts_over_sittings(scenes, tmp_path, monkeypatch):
    ticks = iter(range(10_000))
    monkeypatch.setattr(loop, "time", type("SecondAStep", (), {"monotonic": lambda: next(ticks)}))
    interrupted(monkeypatch, 4, scenes, tmp_path, minutes=0.1, **tiny.TRAINING)
    run = boxpaint.train(scenes, tmp_path, minutes=0.1, **tiny.TRAINING)
    assert [(entry["step"], entry["seconds"]) for entry in run.log()] == [(4, 4), (6, 6)]


def test_compiling_takes_nothing_from_the_budget(scenes, tmp_path, monkeypatch):
    ticks = iter([0, *range(600, 10_000)])
    monkeypatch.setattr(loop, "time", type("SlowFirstStep", (), {"monotonic": lambda: next(ticks)}))
    monkeypatch.setattr(Gan, "compile", lambda _, **options: None)
    assert boxpaint.train(scenes, tmp_path, minutes=0.1, compile=True, **tiny.TRAINING).log()[-1]["step"] == 5


def test_a_killed_run_drops_what_it_wrote_after_its_last_save(scenes, tiny_run, tmp_path, monkeypatch):
    interrupted(monkeypatch, 2, scenes, tmp_path, steps=6, **tiny.TRAINING)
    with (tmp_path / "log.jsonl").open("a") as log:
        log.write('{"step": 4}\n{"step": 5, "pict')
    board = Board(tmp_path / "tensorboard", 2)
    board.path.write_bytes(board.records({"step": 4, "progress": 0.6}))
    (tmp_path / ".state.pt.1.partial").write_bytes(b"half a save")
    run = boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)
    assert [entry["step"] for entry in run.log()] == [2, 6]
    events = EventAccumulator(str(run.board_folder)).Reload()
    assert [each.step for each in events.Scalars("progress")] == [2, 6]
    assert run.model_path.read_bytes() == tiny_run.model_path.read_bytes()
    assert not list(tmp_path.glob(".*.partial"))


def test_a_full_disk_leaves_the_last_good_state(scenes, tiny_run, tmp_path, monkeypatch):
    def half_written(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    interrupted(monkeypatch, 2, scenes, tmp_path, steps=6, **tiny.TRAINING)
    with monkeypatch.context() as patch:
        after_step(patch, 4, lambda _: patch.setattr(Path, "write_bytes", half_written))
        with pytest.raises(BoxpaintError, match=r"state\.pt: could not be written: No space left"):
            boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)
    run = boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)
    assert run.model_path.read_bytes() == tiny_run.model_path.read_bytes()


@pytest.mark.parametrize(
    ("step", "cause"),
    [(4, "discriminator_loss became nan at step 5"), (6, "generator held values that are not finite")],
)
def test_a_non_finite_step_stops_with_the_cause_and_keeps_the_state(
    scenes, tmp_path, monkeypatch, step, cause
):
    interrupted(monkeypatch, 2, scenes, tmp_path, steps=6, **tiny.TRAINING)
    before = tiny.files_in(tmp_path)
    after_step(monkeypatch, step, lambda objective: objective.generator.to_rgb.bias.data.fill_(torch.nan))
    with pytest.raises(BoxpaintError, match=f"{cause}.*state of step 2 is kept"):
        boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)
    after = tiny.files_in(tmp_path)
    assert all(after[name] == content for name, content in before.items() if name.suffix != ".jsonl")


def test_the_same_command_resumes_after_the_preset_has_changed(scenes, tiny_run, tmp_path, monkeypatch):
    interrupted(monkeypatch, 2, scenes, tmp_path, steps=6, **tiny.TRAINING)
    fast = PRESETS["fast"]
    monkeypatch.setitem(PRESETS, "fast", lambda *facts: fast(*facts).changed({"objective.generator_rate": 1}))
    run = boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)
    assert run.model_path.read_bytes() == tiny_run.model_path.read_bytes()


def test_the_same_command_resumes_after_the_preset_has_lost_a_setting(scenes, tmp_path, monkeypatch):
    options, fast = tiny.training(curriculum={"start_size": 2}) | {"steps": 4}, PRESETS["fast"]
    with monkeypatch.context() as patch:
        patch.setitem(PRESETS, "fast", lambda *facts: fast(*facts).changed({"curriculum.name": "objblur"}))
        interrupted(monkeypatch, 2, scenes, tmp_path, **options)
    assert [entry["blur"] for entry in boxpaint.train(scenes, tmp_path, **options).log()] == [0.5, 0]


def test_a_function_as_the_schedule_resumes(scenes, tmp_path, monkeypatch):
    options = tiny.training(curriculum__schedule=lambda time: 0.5) | {"steps": 4}
    interrupted(monkeypatch, 2, scenes, tmp_path, **options)
    assert [entry["blur"] for entry in boxpaint.train(scenes, tmp_path, **options).log()] == [0.5, 0]


def test_running_out_of_memory_names_the_settings_and_keeps_only_real_progress(scenes, tmp_path, monkeypatch):
    def run_out():
        with monkeypatch.context() as patch:
            after_step(patch, 3, lambda _: torch.empty(2**60, dtype=torch.uint8))
            with pytest.raises(BoxpaintError, match=r"out of memory.*batch_size"):
                boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)

    run_out()
    assert tiny.files_in(tmp_path) == {}
    interrupted(monkeypatch, 2, scenes, tmp_path, steps=6, **tiny.TRAINING)
    run_out()
    assert boxpaint.Run(tmp_path).read_state().clock.step == 2


@pytest.mark.parametrize("name", ["log.jsonl", "events.out.tfevents"])
def test_a_full_disk_under_a_log_names_the_file(scenes, tiny_run, tmp_path, monkeypatch, name):
    def full(path, mode="r", *others, plain=Path.open, **options):
        if mode == "ab" and path.name.startswith(name):
            raise OSError(errno.ENOSPC, "No space left on device")
        return plain(path, mode, *others, **options)

    with monkeypatch.context() as patch, pytest.raises(BoxpaintError, match=f"{name}.*: No space left"):
        patch.setattr(Path, "open", full)
        boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)
    run = boxpaint.train(scenes, tmp_path, steps=6, **tiny.TRAINING)
    assert run.model_path.read_bytes() == tiny_run.model_path.read_bytes()
