"""Two ranks on gloo. One torchrun does all the training, in ranked.py, since starting it takes seconds."""

import subprocess
import sys

import pytest
import ranked
import torch
from torch.testing import assert_close

import boxpaint
from boxpaint.data.holdout import with_validation
from boxpaint.pretrained import find_folder
from boxpaint.training.validation import Validation

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


@pytest.fixture(scope="module")
def folder(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    find_folder("timm/resnet18.a1_in1k", "")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ranked.loop.Loop, "publish", lambda _: ranked.signal.raise_signal(ranked.signal.SIGINT))
        patch.setattr(ranked.loop, "SAVE_SECONDS", (0, 0))
        boxpaint.train(scenes, folder / "begun-alone", **ranked.OPTIONS)
    subprocess.run([*TORCHRUN, "--max-restarts=1", ranked.__file__, folder, scenes], check=True, timeout=400)
    return folder


def left_by_each(folder, name):
    return [torch.load(folder / f"{name}-{rank}.pt") for rank in range(2)]


def steps_taken(folder, name, rank):
    return list(map(int, (folder / f"{name}-{rank}.steps").read_text().split()))


@pytest.mark.parametrize(
    "name", ["unbroken", "accumulated", "projected", "patch", "diffusion", "begun-alone", "killed"]
)
def test_replicas_stay_identical(folder, name):
    first, second = left_by_each(folder, name)
    for part in "generator", "average", *["discriminator"] * (name != "diffusion"):
        assert_close(first["state"][part], second["state"][part], rtol=0, atol=0)


def test_the_ranks_parts_make_up_the_batch_of_one_process(folder, scenes):
    ranked.train(folder, scenes, "alone", steps=2, **ranked.UNBLURRED)
    parts = [part for seen in left_by_each(folder, "accumulated") for part in seen["images"]]
    assert list(map(len, parts)) == [1, 1, 1, 2]
    assert_close(torch.cat(parts), torch.load(folder / "alone-0.pt")["images"][0])


@pytest.mark.parametrize("name", ["uneven", "empty"])
def test_batch_statistics_span_the_ranks(folder, name):
    outputs, gradients, variances = zip(*left_by_each(folder, name), strict=True)
    whole = ranked.normalised(*ranked.maps_and_weights())
    assert_close((torch.cat(outputs), torch.cat(gradients), variances[0]), whole)


def test_one_rank_writes(folder):
    assert [entry["step"] for entry in boxpaint.Run(folder / "unbroken").log()] == [8]


def test_a_signal_to_one_rank_stops_all_and_one_process_resumes(folder, scenes):
    assert steps_taken(folder, "stopped", 0) == [0, 1, 2]
    ranked.train(folder, scenes, "stopped")
    assert steps_taken(folder, "stopped", 0) == list(range(8))


def test_two_ranks_resume_what_one_began(folder):
    assert steps_taken(folder, "begun-alone", 1) == list(range(2, 8))


def test_after_a_kill_the_restart_carries_on_from_the_last_save(folder):
    assert steps_taken(folder, "killed", 1) == [0, 1, 2, 3, 3, 4, 5, 6, 7]
    killed, unbroken = (boxpaint.Run(folder / name).model_path for name in ("killed", "unbroken"))
    assert killed.read_bytes() == unbroken.read_bytes()


@pytest.mark.parametrize(("name", "cause"), [("crowded", "in 6 parts"), ("discordant", "rank 1 has other")])
def test_every_rank_is_told_of_a_refusal(folder, name, cause):
    assert all(cause in (folder / f"{name}-{rank}.error").read_text() for rank in range(2))
    assert not (folder / name).exists()


def test_sharded_validation_scores_as_one_process_does(folder, scenes):
    run = boxpaint.Run(folder / "validated")
    dataset = with_validation(boxpaint.read_dataset(scenes))
    alone = Validation(run, run.read_record().config, dataset, torch.device("cpu"))
    scores = alone._score([alone._paint_share(boxpaint.load(run, "cpu"))])
    assert {name: run.log()[-1][name] for name in scores} == pytest.approx(scores, rel=0.01)
