import pytest
import tiny
import torch

import boxpaint
from boxpaint.training import loop
from boxpaint.training.collapse import health_of
from boxpaint.training.trainer import Trainer

COLOUR = torch.tensor([0.5, 0.2, 0.3])[:, None, None]


def pictures():
    return COLOUR + 0.1 * torch.randn(16, 3, 32, 32)


def with_blob(images):
    images[3, :, 4:12, 4:12] = torch.tensor([-1.0, 1, -1])[:, None, None]
    return images


@pytest.mark.parametrize(
    ("spoil", "symptom"),
    [
        (lambda images: images.mean((2, 3), keepdim=True).expand_as(images), "flat"),
        (lambda images: images[:1].expand_as(images), "alike"),
        (with_blob, "6% of a picture has colours"),
    ],
)
def test_each_kind_of_collapse_is_named(spoil, symptom):
    assert symptom in health_of(spoil(pictures()), pictures()).symptom()


@pytest.mark.parametrize("real", [pictures, lambda: with_blob(pictures()), lambda: torch.ones(1, 3, 32, 32)])
def test_whatever_the_real_pictures_do_is_healthy(real):
    assert health_of(real(), real()).symptom() is None


def test_a_run_logs_its_health_and_reports_a_collapse(scenes, tmp_path, monkeypatch, capsys):
    plain = Trainer.step

    def flattening(self, clock):
        losses = plain(self, clock)
        self.objective.generator.norm.weight.data.zero_()
        return losses

    monkeypatch.setattr(Trainer, "step", flattening)
    options = tiny.training(objective__average_half_life=0)
    boxpaint.train(scenes, tmp_path / "young", steps=2, **options)
    assert "collapsed" not in capsys.readouterr().err
    monkeypatch.setattr(loop, "_COLD_STEPS", 1)
    run = boxpaint.train(scenes, tmp_path / "old", steps=2, **options)
    assert "may have collapsed: its pictures are flat" in capsys.readouterr().err
    assert run.log()[-1]["contrast"] < 0.3
