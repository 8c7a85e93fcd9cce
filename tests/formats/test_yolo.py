import shutil

import pytest
from formats.exports import SCENE, contents, export, noted, picture, put, yolo_text

from boxpaint import BoxpaintError, read_dataset

NAMES = ["cat", "dog"]


@pytest.fixture
def folder(tmp_path):
    export("YOLO", tmp_path)
    return tmp_path


def split_export(folder, layout):
    """Pictures 1 and 3 in `a` and 2 in `b`, where `layout` puts images and labels."""
    for stem, part in zip(SCENE, "aba", strict=True):
        picture(folder / layout.format(kind="images", part=part) / f"{stem}.jpg")
        put(folder / layout.format(kind="labels", part=part) / f"{stem}.txt", yolo_text(SCENE[stem], NAMES))


def test_each_row_is_decided_alone(folder):
    rows = [
        "0 0.3 0.3 0.4 0.4",
        "",
        "0,0.3,0.3,0.4,0.4",
        '"0";"0.3";"0.3";"0.4";"0.4";;',
        "0.0\t.3\t3e-1\t0.4\t0.4\t0.87",
        "0 0.1 0.1 0.5 0.2 0.3 0.5",
        "0 0.3 0.3 0.4 0.4 0.2 0.2 2 0.9 0.9 0",
        "1 0.78 0.5 0.5 1",
    ]
    put(folder / "labels/1.txt", "\r\n".join(rows))
    dataset = read_dataset(folder)
    assert contents(dataset)["1"] == [SCENE["1"][0]] * 6 + [("dog", (42.4, 0, 80, 40))]
    assert (noted(dataset, "clipped"), noted(dataset, "polygons")) == (1, 1)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 24 12 32 16", "32 looks like pixels"),
        ("2 0.3 0.3 0.4 0.4", "class 2 has no name"),
        ("0 0,3 0,3 0,4 0,4", "decimal commas"),
        ("cat 0.3 0.3 0.4 0.4", "'cat'"),
        ("0.5 0.3 0.3 0.4 0.4", "whole number"),
        ("0 0.3 0.3 0.4", "has 4 values"),
    ],
)
def test_a_bad_row_names_file_line_and_cause(folder, row, cause):
    put(folder / "labels/2.txt", f"0 0.3 0.3 0.4 0.4\n\n{row}\n")
    with pytest.raises(BoxpaintError, match=rf"2\.txt, line 3: .*{cause}"):
        read_dataset(folder)


@pytest.mark.parametrize("names", ["[cat, dog]", "{1: dog, 0: cat}", "\n  - cat\n  - dog"])
@pytest.mark.parametrize(
    ("layout", "paths"),
    [
        ("{part}/{kind}", "train: ../a/images\nval: ../b/images\ntest: ../c/images"),
        ("{kind}/{part}", "path: /content/pets\ntrain: images/a\nval: [images/b]\ntest:"),
        ("{kind}/{part}", "train: C:\\pets\\images\\a\nval: /home/ann/pets/images/b/"),
    ],
)
def test_stale_paths_are_resolved_from_the_files_own_place(tmp_path, layout, paths, names):
    split_export(tmp_path, layout)
    config = put(tmp_path / "pets.yaml", f"{paths}\nnames: {names}\n")
    for dataset in (read_dataset(tmp_path), read_dataset(config)):
        assert (contents(dataset), list(contents(dataset, "val"))) == (SCENE, ["2"])


def test_the_yaml_may_lie_apart_and_a_copy_reads_itself(tmp_path):
    split_export(tmp_path / "pets", "{kind}/{part}")
    text = f"path: {tmp_path / 'pets'}\ntrain: images/a\nval: images/b\nnames: [cat, dog]"
    assert contents(read_dataset(put(tmp_path / "configs/pets.yaml", text))) == SCENE
    copy = shutil.copytree(tmp_path / "pets", tmp_path / "copy")
    assert read_dataset(put(copy / "pets.yaml", text)).splits["val"].paths == [copy / "images/b/2.jpg"]


def test_darknet_lists_and_names(tmp_path):
    split_export(tmp_path, "obj")
    put(tmp_path / "obj.names", "\ufeffcat\r\ndog\r\n\r\n")
    put(tmp_path / "train.txt", "data/obj/1.jpg\ndata/obj/3.jpg\n")
    put(tmp_path / "valid.txt", "data\\obj\\2.jpg\n")
    dataset = read_dataset(tmp_path)
    assert (contents(dataset), list(contents(dataset, "val"))) == (SCENE, ["2"])


def test_keypoints_without_visibility_are_not_a_polygon(folder):
    put(folder / "data.yaml", "names: [cat, dog]\nkpt_shape: [2, 2]")
    put(folder / "labels/1.txt", "0 0.3 0.3 0.4 0.4 0.2 0.2 0.9 0.9")
    assert contents(read_dataset(folder))["1"] == SCENE["1"][:1]


def test_a_missing_label_file_is_a_background(folder):
    (folder / "labels/2.txt").unlink()
    assert noted(read_dataset(folder), "backgrounds") == 2


def test_without_names_classes_are_their_numbers(folder):
    (folder / "data.yaml").unlink()
    dataset = read_dataset(folder)
    assert (dataset.class_ids, noted(dataset, "named by number")) == ({"0": 0, "1": 1}, 1)


@pytest.mark.parametrize(("other", "cause"), [("dog\ncat", "differently"), ("cat\n\ndog", "blank line")])
def test_uncertain_names_are_refused(folder, other, cause):
    (folder / "data.yaml").unlink()
    put(folder / "classes.txt", "cat\ndog")
    put(folder / "obj.names", other)
    with pytest.raises(BoxpaintError, match=cause):
        read_dataset(folder)
