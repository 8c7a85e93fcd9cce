"""Which pictures `evaluate` and `study` use."""

import json
import shutil
from pathlib import Path

import pytest

import boxpaint
from boxpaint.evaluation.splits import scored_split
from boxpaint.runtime.cache import cache_folder, scratch_folder

VERSION_1 = Path(__file__).parents[1] / "stored" / "version-1-fast"


def as_test_split(data, folder):
    shutil.copytree(data, folder)
    (folder / "annotations.json").rename(folder / "instances_test.json")
    return folder


@pytest.mark.parametrize("split", [None, "test"])
def test_a_lone_test_split_is_scored_whole(evaluate, copies, dataset, tmp_path, split):
    setup = evaluate(copies, as_test_split(dataset.path, tmp_path / "d"), metrics=["kid"], split=split).setup
    assert (setup["split"], setup["layouts"]) == ("test", 80)


def test_a_model_trained_on_a_lone_test_split_is_scored_on_what_it_held_out(tiny_run, scenes, tmp_path):
    model, read = boxpaint.load(tiny_run), boxpaint.read_dataset(as_test_split(scenes, tmp_path / "d"))
    dataset, name, _ = scored_split(read, None, [model])
    assert (name, len(dataset.splits[name])) == ("val", len(model.held_out))


def test_scores_and_studies_use_what_a_stored_model_held_out(cli, evaluate, tmp_path):
    run, data, expected = (
        VERSION_1 / "run",
        VERSION_1 / "data",
        (VERSION_1 / "held-out.txt").read_text().split(),
    )
    assert [name for name, _ in evaluate(run, data, metrics=["kid"]).samples.rows] == expected
    assert cli("study", run, run, data, "--out", tmp_path)[0] == 0
    assert sorted(json.loads((tmp_path / "key.json").read_text())["pictures"]) == expected


def test_only_the_scratch_folders_of_dead_processes_are_cleared():
    (dead := cache_folder() / "scratch" / "tmp-dead").mkdir(parents=True)
    with scratch_folder() as first, scratch_folder():
        assert (first.exists(), dead.exists()) == (True, False)
    assert not first.exists()
