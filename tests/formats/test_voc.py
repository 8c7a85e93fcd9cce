import pytest
from formats.exports import SCENE, bndbox, contents, export, noted, picture, put, voc_text

from boxpaint import BoxpaintError, read_dataset


@pytest.fixture
def folder(tmp_path):
    export("Pascal VOC", tmp_path)
    return tmp_path


def test_fractions_no_size_a_wrong_filename_and_parts(folder):
    objects = [("cat", (8.5, 4.25, 40.75, 20))]
    part = f"<part><name>head</name>{bndbox((9, 5, 12, 8))}</part>"
    put(folder / "Annotations/1.xml", voc_text(objects, size=(0, 0), filename="2.jpg", inside=part))
    assert contents(read_dataset(folder)) == SCENE | {"1": objects}


def test_an_empty_or_missing_file_is_a_background(folder):
    put(folder / "Annotations/2.xml", "")
    picture(folder / "images/4.png")
    dataset = read_dataset(folder)
    assert contents(dataset) == {"1": SCENE["1"], "2": [], "3": [], "4": []}
    assert noted(dataset, "backgrounds") == 3


def test_lists_give_the_splits_and_unlisted_pictures_train(folder):
    for name, text in {
        "train": "1\r\n",
        "val": "\ufeff2.jpg\n\n",
        "trainval": "1\n2",
        "cat_test": "1 -1",
    }.items():
        put(folder / "ImageSets/Main" / f"{name}.txt", text)
    dataset = read_dataset(folder)
    assert {split: list(contents(dataset, split)) for split in dataset.splits} == {
        "train": ["1", "3"],
        "val": ["2"],
    }
    assert noted(dataset, "in no split") == 1


def test_a_picture_in_two_lists_is_not_validated_on(folder):
    put(folder / "ImageSets/Main/train.txt", "1\n2\n")
    put(folder / "ImageSets/Main/val.txt", "2\n3\n")
    dataset = read_dataset(folder)
    assert (list(contents(dataset, "val")), noted(dataset, "two splits")) == (["3"], 1)


def test_folders_give_the_splits_but_not_by_any_word_in_their_names(tmp_path):
    for name in ("test_tubes", "valid"):
        export("Pascal VOC", tmp_path / name)
    dataset = read_dataset(tmp_path)
    assert {name: len(split) for name, split in dataset.splits.items()} == {"train": 3, "val": 3}


def test_two_sets_of_labels_for_one_picture_are_refused(folder):
    put(folder / "old/1.xml", voc_text(SCENE["2"]))
    with pytest.raises(BoxpaintError, match=r"labelled by both .*Annotations/1\.xml and .*old/1\.xml"):
        read_dataset(folder)


def test_a_rotation_exported_by_cvat(folder):
    rotation = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    put(folder / "Annotations/1.xml", voc_text([("cat", (16, 12, 48, 28))], inside=rotation))
    assert contents(read_dataset(folder))["1"] == [("cat", (24, 4, 40, 36))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (voc_text([("cat", ("8,5", 4, 40, 20))]), "<xmin> is '8,5'"),
        ("<annotation><object><name>cat</name></object></annotation>", "<xmin> is missing"),
        (voc_text(SCENE["1"])[:-30], "not valid XML"),
        ("\0\0\0", "not valid XML"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(folder, text, cause):
    put(folder / "Annotations/2.xml", text)
    with pytest.raises(BoxpaintError, match=rf"2\.xml: .*{cause}"):
        read_dataset(folder)
