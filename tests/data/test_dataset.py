import subprocess
import sys

import pytest
from formats.exports import SCENE, contents, export

from boxpaint import BoxpaintError, read_dataset
from boxpaint.data.holdout import with_validation


def test_a_split_is_a_sequence_of_records_over_columns(tmp_path):
    export("COCO", tmp_path)
    split = read_dataset(tmp_path).splits["train"]
    assert (split.offsets.tolist(), split.labels.tolist()) == ([0, 2, 3, 3], [0, 1, 1])
    assert split[0].layout.objects[0].box == tuple(split.boxes[0]) == (0.1, 0.1, 0.5, 0.5)
    assert [record.path for record in split[1:]] == split.paths[1:]
    assert split[-1] == split[2]
    with pytest.raises(IndexError):
        split[3]


def test_validation_is_held_out_by_the_seed_and_announced(tmp_path, capsys):
    scene = {str(n): [(f"rare {n}" if n < 20 else "cat", (0, 0, n + 3, 9))] for n in range(40)}
    export("COCO", tmp_path, scene)
    dataset = read_dataset(tmp_path)
    held = with_validation(dataset, 0)
    assert "holding out 4 of 40" in capsys.readouterr().err
    assert (contents(held), len(held.splits["train"]), len(held.splits["val"])) == (scene, 36, 4)
    assert len(set(held.splits["train"].labels)) == len(dataset.classes)
    assert contents(held, "val") == contents(with_validation(dataset, 0), "val")
    assert contents(held, "val") != contents(with_validation(dataset, 1), "val")
    assert with_validation(held, 1) is held


def test_a_tiny_dataset_keeps_all_its_pictures_for_training(tmp_path):
    export("COCO", tmp_path)
    assert contents(with_validation(read_dataset(tmp_path), 0), "train") == SCENE


def test_training_never_falls_back_on_test_pictures(tmp_path):
    for split in ("val", "test"):
        export("COCO", tmp_path / split)
    with pytest.raises(BoxpaintError, match="no training split, only val and test"):
        with_validation(read_dataset(tmp_path), 0)


def test_reading_data_does_not_wait_for_torch():
    code = "import sys, boxpaint.data.report, boxpaint.formats.writers; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
