"""Validation during training."""

import json
import signal

import pytest
import timm
import tiny
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import boxpaint
from boxpaint.training import loop, validation
from boxpaint.training import tensorboard as board
from boxpaint.training.clock import Clock
from boxpaint.training.config import ValidationSettings
from boxpaint.training.validation import ValidationTimer


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("network")
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return tiny.training(validation__share=0.06, validation__network=str(folder)) | {"steps": 6}


@pytest.fixture
def every_second_step(monkeypatch):
    monkeypatch.setattr(loop, "LOG_STEPS", 2)
    monkeypatch.setattr(ValidationTimer, "is_due", lambda self, clock: True)


def test_validation_is_logged_and_leaves_the_weights_alone(
    scenes, tiny_run, tmp_path, options, every_second_step, capsys
):
    before = torch.get_rng_state()
    run = boxpaint.train(scenes, tmp_path, **options)
    torch.testing.assert_close(*(boxpaint.load(each).weights() for each in (run, tiny_run)), rtol=0, atol=0)
    assert torch.equal(before, torch.get_rng_state())
    assert "Step 4, fd " in capsys.readouterr().err

    distance, adherence = (name for name in run.log()[0] if name.startswith(("fd-", "adherence-")))
    best = min(run.log(), key=lambda entry: entry[distance])
    assert json.loads((tmp_path / "best.json").read_text()) == {
        name: best[name] for name in ("step", distance, adherence)
    }
    for path, entry in (run.model_path, run.log()[-1]), (run.best_path, best):
        card = boxpaint.load(path).card
        assert card.steps == entry["step"]
        assert card.scores == {name: entry[name] for name in (distance, adherence)}
    events = EventAccumulator(str(run.board_folder)).Reload()
    for name in distance, adherence, "generator_loss":
        assert [each.step for each in events.Scalars(name)] == [2, 4, 6]
        assert [each.value for each in events.Scalars(name)] == pytest.approx(
            [each[name] for each in run.log()]
        )


def test_an_extended_run_places_its_earlier_checks_in_the_new_budget(
    scenes, tmp_path, options, every_second_step, monkeypatch
):
    boxpaint.train(scenes, tmp_path, **options | {"steps": 2})
    places = []
    monkeypatch.setattr(ValidationTimer, "record", lambda self, progress, seconds: places.append(progress))
    boxpaint.train(scenes, tmp_path, **options | {"steps": 4})
    assert places == [0.5, 1]


def test_the_best_model_survives_resuming(scenes, tmp_path, options, every_second_step, monkeypatch):
    scores = iter([2.0, 1.0, 1.5])

    def scripted(*features):
        if (score := next(scores)) == 1:
            signal.raise_signal(signal.SIGINT)
        return score

    monkeypatch.setattr(validation, "frechet_distance", scripted)
    with pytest.raises(KeyboardInterrupt):
        boxpaint.train(scenes, tmp_path, **options)
    best = (tmp_path / "best.safetensors").read_bytes()
    (tmp_path / "log.jsonl").unlink()
    run = boxpaint.train(scenes, tmp_path, **options)
    assert next(scores, None) is None
    assert run.best_path.read_bytes() == best
    assert json.loads((tmp_path / "best.json").read_text())["step"] == 4
    assert boxpaint.load(run.best_path).size == (32, 32)


@pytest.mark.parametrize("network", ["nobody/not-in-the-cache", "."])
def test_training_goes_on_without_the_network_or_tensorboard(
    scenes, tmp_path, every_second_step, monkeypatch, capsys, network
):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: pytest.fail("it went online"))
    monkeypatch.setattr(board, "find_spec", lambda name: None)
    options = tiny.training(validation__share=0.06, validation__network=network)
    run = boxpaint.train(scenes, tmp_path, steps=4, preset="lama", **options)
    assert capsys.readouterr().err.count("Validation is off") == 1
    assert run.model_path.exists()
    assert not run.best_path.exists()
    assert not run.board_folder.exists()


@pytest.mark.parametrize("minutes", [0.5, 1, 2, 10, 600])
@pytest.mark.parametrize("step_seconds", [0.05, 0.2, 5])
@pytest.mark.parametrize("underestimate", [1, 1.4])
def test_the_schedule_keeps_within_a_tenth_of_a_run(minutes, step_seconds, underestimate):
    schedule, clock, checks, spent, seconds = (
        ValidationTimer(ValidationSettings().share, 3, 9),
        Clock(),
        [],
        0,
        0,
    )
    while clock.progress < 1:
        seconds += 10 * step_seconds
        clock = Clock(clock.step + 10, seconds, min(seconds / (60 * minutes), 1))
        if schedule.is_due(clock):
            cost = underestimate * (9 * step_seconds + 3 * (not checks))
            schedule.record(clock.progress, cost)
            checks.append(clock.progress)
            spent, seconds = spent + cost, seconds + cost
    assert spent < 0.1 * seconds
    assert checks[-1:] in ([], [1])
    if minutes * 60 >= 3000 * step_seconds and minutes >= 10:
        assert 5 <= len(checks) <= 41
