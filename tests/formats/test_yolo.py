import shutil

import pytest
from formats.exports import SCENE, contents, export, noted, picture, put, yolo_text

from boxpaint import BoxpaintError, read_dataset
from boxpaint.formats.generated import mark_generated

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
        "0 0.3 0.3 0.4 0.4 0.87 12",
        "0 0.3 0.3 0.4 0.4 0.87 1",
        "0 0.3 0.3 0.4 0.4 tabby cat 2",
        "0 0.3 0.3 0.4 0.4  # checked",
        "0 0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5 0.87",
        "1 0.78 0.5 0.5 1",
    ]
    put(folder / "labels/1.txt", "\r\n".join(rows))
    dataset = read_dataset(folder)
    assert contents(dataset)["1"] == [SCENE["1"][0]] * 11 + [("dog", (42.4, 0, 80, 40))]
    assert (noted(dataset, "clipped"), noted(dataset, "polygons")) == (1, 2)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 24 12 32 16", "32 looks like pixels"),
        ("20 10 60 30 1", "centre x and y.*CSV"),
        ("0 0.3 0.3 0.4 0.4 90", "90, is no confidence.*angle"),
        ("0 0.3 0.3 0.4 0.4 -0.5", "angle"),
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


@pytest.mark.parametrize("has_yaml", [False, True])
def test_each_folder_may_number_the_classes_its_own_way(tmp_path, has_yaml):
    for stem, day, names in (("1", "May", NAMES), ("2", "June", ["dog"]), ("3", "June", ["dog"])):
        picture(tmp_path / day / f"{stem}.jpg")
        put(tmp_path / day / f"{stem}.txt", yolo_text(SCENE[stem], names))
        put(tmp_path / day / "classes.txt", "\n".join(names))
    if has_yaml:
        put(tmp_path / "data.yaml", "names: [cat, dog]")
    assert contents(read_dataset(tmp_path)) == SCENE


def test_two_exports_side_by_side_keep_their_own_names(tmp_path):
    export("YOLO", tmp_path / "a", {"1": SCENE["1"]})
    export("YOLO", tmp_path / "b", {"2": SCENE["2"], "3": []})
    assert contents(read_dataset(tmp_path)) == SCENE


@pytest.mark.parametrize("copy", ["{kind}", "train/{kind}", "all"])
@pytest.mark.parametrize("as_lists", [False, True])
def test_the_yaml_is_followed_past_an_unsplit_copy(tmp_path, copy, as_lists):
    split_export(tmp_path, "split/{part}/{kind}")
    split_export(tmp_path, copy)
    paths = "train: split/a/images\nval: split/b/images"
    if as_lists:
        put(tmp_path / "train.txt", "./split/a/images/1.jpg\n./split/a/images/3.jpg")
        put(tmp_path / "val.txt", "./split/b/images/2.jpg")
        paths = "train: train.txt\nval: val.txt"
    config = put(tmp_path / "data.yaml", f"{paths}\nnames: [cat, dog]")
    for dataset in (read_dataset(tmp_path), read_dataset(config)):
        assert [len(split) for split in dataset.splits.values()] == [2, 1]
        assert (contents(dataset), noted(dataset, "outside the folders")) == (SCENE, 3)


def test_a_test_folder_that_the_yaml_omits_is_still_the_test_split(tmp_path):
    split_export(tmp_path, "{part}/{kind}")
    (tmp_path / "b").rename(tmp_path / "test")
    dataset = read_dataset(put(tmp_path / "data.yaml", "train: a/images\nnames: [cat, dog]"))
    assert contents(dataset, "test") == {"2": SCENE["2"]}


def test_a_generated_folder_stays_out_though_the_yaml_names_it(folder):
    export("YOLO", folder / "synthetic", dict.fromkeys("abcdefgh", SCENE["1"]))
    mark_generated(folder / "synthetic")
    dataset = read_dataset(put(folder / "data.yaml", "train: [images, synthetic/images]\nnames: [cat, dog]"))
    assert (contents(dataset), noted(dataset, "missing")) == (SCENE, 0)
