"""The known counts of public datasets."""

import json

import numpy as np
import pytest
from formats.exports import contents, noted, picture, put

from boxpaint import read_dataset
from boxpaint.data.benchmarks import visual_genome


def sizes(dataset):
    return {name: (len(split), len(split.boxes)) for name, split in dataset.splits.items()}


def test_bccd(real_data):
    dataset = read_dataset(real_data / "bccd")
    splits = dataset.splits.values()
    assert {name: len(split) for name, split in dataset.splits.items()} == {
        "train": 205,
        "val": 87,
        "test": 72,
    }
    assert set(dataset.classes) == {"RBC", "WBC", "Platelets"}
    assert (sum(len(split.boxes) for split in splits), noted(dataset, "without area")) == (4_886, 2)
    assert max(np.diff(split.offsets).max() for split in splits) == 30
    assert {record.size for split in splits for record in split} == {(640, 480)}


def test_coco_8k(real_data):
    dataset = read_dataset(real_data / "coco-8k")
    assert sizes(dataset) == {"train": (6_799, 47_490), "val": (1_000, 7_323)}
    assert (len(dataset.classes), dataset.class_ids["toothbrush"], dataset.notes) == (80, 90, [])


def test_coco_stuff_unfiltered_and_as_the_benchmark(real_data):
    folder = real_data / "coco-stuff-200"
    assert [len(split) for split in read_dataset(folder).splits.values()] == [100, 100]
    dataset = read_dataset(folder, benchmark="coco-stuff")
    assert sizes(dataset) == {"train": (56, 308), "val": (65, 363)}
    scored = set(map(int, (folder / "benchmark-val-ids.txt").read_text().split()))
    present = {int(file.stem) for file in (folder / "val2017").iterdir()}
    assert {int(path.stem) for path in dataset.splits["val"].paths} == scored & present
    assert len(scored) == 3_097


@pytest.mark.parametrize("name", ["voc", "coco", "yolo", "cvat", "labelme"])
def test_voc100_in_every_format(real_data, name):
    dataset = read_dataset(real_data / "voc100" / name, images=real_data / "voc100/images")
    assert (sizes(dataset), len(dataset.classes)) == ({"train": (100, 273)}, 20)
    found = contents(dataset)
    assert found == contents(read_dataset(real_data / "voc100" / name))
    for stem, objects in contents(read_dataset(real_data / "voc100/voc")).items():
        assert len(found[stem]) == len(objects)
        for label, box in objects:
            assert any(
                label == other and np.allclose(box, near, atol=1, rtol=0) for other, near in found[stem]
            )


def test_the_head_of_visual_genome(real_data, tmp_path):
    folder = real_data / "visual-genome-samples"
    for n in range(1, 16):
        picture(tmp_path / f"{n}.jpg", (800, 800))
    dataset = read_dataset(folder, images=tmp_path)
    listed = json.loads((folder / "vg_splits.json").read_text())
    for name, split in dataset.splits.items():
        assert {int(path.stem) for path in split.paths} == set(listed[name]) & set(range(1, 16))
    assert sum(boxes for _, boxes in sizes(dataset).values()) == 460
    assert contents(dataset)["1"][0] == ("trees", (0, 0, 799, 557))


def test_the_benchmark_reads_visual_genomes_own_files(real_data, tmp_path, monkeypatch):
    for file in (real_data / "visual-genome-samples").iterdir():
        (tmp_path / file.name).symlink_to(file)
    put(tmp_path / "image_data.json", [{"image_id": n, "width": 800, "height": 800} for n in range(1, 16)])
    for n in range(1, 16):
        picture(tmp_path / f"{n}.jpg", (800, 800))
    monkeypatch.setattr(visual_genome, "RAREST_CLASS", 3)
    monkeypatch.setattr(visual_genome, "RAREST_PREDICATE", 2)
    dataset = read_dataset(tmp_path, benchmark="visual-genome")
    assert ("tree" in dataset.classes, "trees" in dataset.classes) == (True, False)
    assert noted(dataset, "without an image_id") == 1
