"""What every reader must do."""

import re
from pathlib import PureWindowsPath

import pytest
from formats.exports import HEIGHT, SCENE, WIDTH, contents, export, noted, picture, put
from hypothesis import given, settings
from hypothesis import strategies as st

from boxpaint import BoxpaintError, read_dataset
from boxpaint.data import headers
from boxpaint.formats import index_cache, parsing, reading
from boxpaint.formats.readers import READERS
from boxpaint.formats.tree import folders_below

every_format = pytest.mark.parametrize("name", READERS)


def spans(length):
    return st.lists(st.integers(0, length), min_size=2, max_size=2, unique=True).map(sorted)


boxes = st.tuples(spans(WIDTH), spans(HEIGHT)).map(lambda s: (s[0][0], s[1][0], s[0][1], s[1][1]))
labels = st.sampled_from(["cat", "no", "007", "a & <b>", 'say "hi"', "Käse", "猫", "x: y", "[b]"])
scenes = st.dictionaries(st.sampled_from("2345"), st.lists(st.tuples(labels, boxes), max_size=4)).map(
    lambda scene: {"1": SCENE["1"]} | scene
)


@every_format
@settings(max_examples=8)
@given(scene=scenes)
def test_any_scene_is_read_as_it_was_exported(name, tmp_path_factory, scene):
    folder = tmp_path_factory.mktemp("scene")
    export(name, folder, scene)
    dataset = read_dataset(folder)
    assert (dataset.format, list(dataset.splits), contents(dataset)) == (name, ["train"], scene)
    assert noted(dataset, "backgrounds") == sum(not objects for objects in scene.values())


@every_format
@settings(max_examples=25)
@given(data=st.data())
def test_a_damaged_file_gives_a_valid_dataset_or_a_message(name, tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("damaged")
    file = data.draw(st.sampled_from([file.relative_to(folder) for file in export(name, folder)]))
    tokens = re.split(rb"([\w.]+)", (folder / file).read_bytes())
    junk = [b"", b"-1", b"1e999", b"nan", b"null", b"[]", b"{", b'"', b"\xff", b"\0", b"9" * 30, b"\n"]
    tokens[data.draw(st.integers(0, 999)) % len(tokens)] = data.draw(st.sampled_from(junk))
    (folder / file).write_bytes(b"".join(tokens))
    try:
        dataset = read_dataset(folder)
    except BoxpaintError as error:
        assert str(folder) in str(error)
    else:
        assert contents(dataset)  # making records validates every box


@every_format
@pytest.mark.parametrize(
    "saved", [lambda b: b"\xef\xbb\xbf" + b, lambda b: b.replace(b"\n", b"\r\n") + b"\r\n"]
)
def test_files_saved_on_windows_read_like_clean_ones(name, saved, tmp_path):
    scene = SCENE | {"4": [("Käse 猫", (1, 2, 30, 40))]}
    for file in export(name, tmp_path, scene):
        file.write_bytes(saved(file.read_bytes()))
    assert contents(read_dataset(tmp_path)) == scene


@every_format
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_read_or_named(name, encoding, tmp_path):
    scene = {"1": [("Käse", (1, 2, 30, 40))]}
    for file in export(name, tmp_path, scene):
        file.write_bytes(file.read_bytes().decode().encode(encoding))
    try:
        assert contents(read_dataset(tmp_path)) == scene
    except BoxpaintError as error:
        assert "UTF-8" in str(error)


@every_format
def test_clutter_and_capital_suffixes_change_nothing(name, tmp_path):
    for file in export(name, tmp_path):
        put(file.with_name(f"._{file.name}"), "\0\5\26\7")
        put(tmp_path / "__MACOSX" / file.name, file.read_text("utf-8"))
    picture(tmp_path / "__MACOSX" / "images" / "1.jpg")
    put(tmp_path / "images" / ".DS_Store", "")
    put(tmp_path / "README.txt", "1 2 3 4 5")
    (tmp_path / "images" / "1.jpg").rename(tmp_path / "images" / "1.JPG")
    (tmp_path / "images" / "loop").symlink_to(tmp_path)
    assert contents(read_dataset(tmp_path)) == SCENE


@every_format
def test_one_object_and_forty_tiny_ones_are_all_kept(name, tmp_path):
    scene = {"1": [("cat", (0, 0, 80, 40))], "2": [("ant", (x, 3, x + 1, 4)) for x in range(40)]}
    export(name, tmp_path, scene)
    dataset = read_dataset(tmp_path)
    assert contents(dataset) == scene
    assert not noted(dataset, "dropped")


@every_format
def test_pictures_may_lie_elsewhere(name, tmp_path):
    export(name, tmp_path / "set")
    (tmp_path / "photos").mkdir()
    for file in list(tmp_path.rglob("*.jpg")):
        file.rename(tmp_path / "photos" / file.name)
    with pytest.raises(BoxpaintError, match="--images"):
        read_dataset(tmp_path / "set")
    assert contents(read_dataset(tmp_path / "set", images=tmp_path / "photos")) == SCENE


@every_format
def test_a_missing_picture_is_named(name, tmp_path):
    export(name, tmp_path)
    (tmp_path / "images" / "2.jpg").unlink()
    dataset = read_dataset(tmp_path)
    assert sorted(contents(dataset)) == ["1", "3"]
    assert re.search(r"missing pictures, left out: 1 \(.*\b2\.", dataset.summary())


def test_names_that_look_the_same_are_one_class_and_near_misses_are_noted(tmp_path):
    names = ["big K\u00e4se", " big\u00a0Ka\u0308se\n", "Big K\u00e4se"]
    export("LabelMe", tmp_path, {"1": [(name, (1, 2, 30, 40)) for name in names]})
    dataset = read_dataset(tmp_path)
    assert (dataset.classes, noted(dataset, "kept apart")) == ([names[2], names[0]], 1)


@pytest.mark.parametrize("second", ["COCO", "YOLO", "KITTI", "VIA"])
def test_the_advice_on_a_folder_with_two_formats_works(tmp_path, second):
    export(second, tmp_path)
    export("Pascal VOC", tmp_path)
    with pytest.raises(BoxpaintError, match="several formats") as refusal:
        read_dataset(tmp_path)
    ways = re.findall(r"  (.*): give (.*) as DATA(?:, with --images (.*))?", str(refusal.value))
    assert {name for name, *_ in ways} == {second, "Pascal VOC"}
    for name, data, images in ways:
        dataset = read_dataset(data, images or None)
        assert (dataset.format, contents(dataset)) == (name, SCENE)


def test_formats_that_share_a_folder_are_not_told_apart_by_naming_it(tmp_path):
    for name in ("Pascal VOC", "KITTI"):
        for file in export(name, tmp_path):
            file.rename(tmp_path / "images" / file.name)
    with pytest.raises(BoxpaintError, match=r"KITTI: .*move the other formats' files"):
        read_dataset(tmp_path)


@every_format
def test_notes_logs_and_settings_among_the_labels_are_passed_over(name, tmp_path):
    for folder in {file.parent for file in export(name, tmp_path)}:
        put(folder / "notes.txt", "Labelled in May.\n")
        put(folder / "anchors.txt", "10,13, 16,30, 33,23\n")
        put(folder / "settings.json", [1, 2])
        put(folder / "project.xml", "<project>")
        put(folder / "results.csv", "epoch,loss\n1,0.5\n")
    dataset = read_dataset(tmp_path)
    assert (dataset.format, contents(dataset)) == (name, SCENE)


@pytest.mark.parametrize("name", ["YOLO", "KITTI", "DOTA", "Pascal VOC", "LabelMe"])
def test_a_label_file_counts_whatever_its_picture_is_called(name, tmp_path):
    stems = ("license_plate_1", "LICENSE", "readme", "classes", "labels", "train", "test_tube")
    scene = dict.fromkeys(stems, SCENE["1"])
    export(name, tmp_path, scene)
    assert contents(read_dataset(tmp_path), "train") == scene


@pytest.mark.parametrize("name", ["COCO", "YOLO", "Pascal VOC", "Label Studio", "CSV"])
@pytest.mark.parametrize("prefix", ["0a1b2c3d-", "0a1b2c3d__", "7-0a1b2c3d-"])
def test_uploads_are_matched_to_their_originals(name, prefix, tmp_path):
    export(name, tmp_path / "export", {f"{prefix}my_cat_{stem}": objects for stem, objects in SCENE.items()})
    for file in (tmp_path / "export/images").iterdir():
        file.unlink()
        picture(tmp_path / "photos" / f"my cat ({file.stem[-1]}).jpg")
    picture(tmp_path / "photos/not uploaded.jpg")
    found = contents(read_dataset(tmp_path / "export", tmp_path / "photos"))
    assert found == {f"my cat ({stem})": objects for stem, objects in SCENE.items()}


def test_an_upload_never_takes_a_picture_that_could_be_another_s(tmp_path):
    uploads = ["0a1b2c3d-1", "11111111-4", "22222222-4"]
    export("CSV", tmp_path, SCENE | dict.fromkeys(uploads, SCENE["2"]))
    for stem in uploads:
        (tmp_path / "images" / f"{stem}.jpg").rename(tmp_path / "images/4.jpg")
    dataset = read_dataset(tmp_path)
    assert (contents(dataset), noted(dataset, "uploaded twice")) == (SCENE, 1)


@pytest.mark.parametrize(
    "name", ["COCO", "LabelMe", "CreateML", "VIA", "Hugging Face", "Label Studio", "CSV"]
)
@pytest.mark.parametrize("constant", ["NaN", "-Infinity"])
def test_one_nan_costs_one_box(name, constant, tmp_path):
    scene = SCENE | {"3": [("NaN, Infinity", (1, 2, 30, 22))]}
    for file in export(name, tmp_path, scene | {"4": [("cat", (1, 2, 30, 38))]}):
        put(file, re.sub(r"\b(38|36|90\.0)\b(?!\.)", constant, file.read_text()))
    dataset = read_dataset(tmp_path)
    assert (contents(dataset), noted(dataset, "no finite number")) == (scene | {"4": []}, 1)


@pytest.mark.parametrize("name", ["COCO", "CSV", "CVAT XML", "VIA"])
@pytest.mark.parametrize(
    "first",
    [
        [("cat", (9, 4, 40, 20)), SCENE["1"][1]],
        [("dog", SCENE["1"][0][1]), SCENE["1"][1]],
        SCENE["1"][1:],
        [],
    ],
    ids=["moved", "relabelled", "removed", "emptied"],
)
def test_a_corrected_file_beside_the_old_one_is_refused(name, first, tmp_path):
    (old,) = export(name, tmp_path)
    old = old.rename(old.with_stem("old"))
    export(name, tmp_path, SCENE | {"1": first})
    with pytest.raises(BoxpaintError, match=r"old\..*different boxes for .*1\.jpg.*Move the outdated"):
        read_dataset(tmp_path)
    old.unlink()
    assert contents(read_dataset(tmp_path)) == SCENE | {"1": first}


@pytest.mark.parametrize(
    ("name", "split"),
    [
        *[(name, "val") for name in ("dev", "eval", "valset", "Validate", "val_imgs")],
        *[(name, "test") for name in ("test-dev", "holdout", "TestSet", "testing_pictures")],
        *[(name, "train") for name in ("devices", "contest", "medieval")],
    ],
)
def test_splits_go_by_their_usual_names(name, split, tmp_path):
    export("CreateML", tmp_path / "trainset", {"1": SCENE["1"]})
    export("CreateML", tmp_path / name, {"2": SCENE["2"]})
    assert "2" in contents(read_dataset(tmp_path), split)


@pytest.mark.parametrize("name", ["CSV", "VIA", "Label Studio", "CreateML", "Hugging Face", "CVAT XML"])
def test_a_split_s_file_that_was_cut_to_nothing_is_an_error(name, tmp_path):
    put(export(name, tmp_path)[0].with_stem("val"), "")
    with pytest.raises(BoxpaintError, match=r"val\.\w+: is empty"):
        read_dataset(tmp_path)


def test_a_folder_on_another_drive_has_a_split():
    assert folders_below(PureWindowsPath("C:/test"), PureWindowsPath("D:/pets/val")) == (
        "D:\\",
        "pets",
        "val",
    )
    assert folders_below(PureWindowsPath("C:/test/a"), PureWindowsPath("C:/test/val")) == ("val",)


@every_format
def test_a_cached_index_is_used_until_any_file_changes(name, tmp_path, monkeypatch):
    monkeypatch.setenv("BOXPAINT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(index_cache, "FEWEST_FILES", 0)
    folder = tmp_path / "set"
    export(name, folder)
    first = read_dataset(folder)
    assert not list(tmp_path.rglob("*.npz"))  # files this fresh could be edited again unnoticed
    monkeypatch.setattr(index_cache, "SETTLING_NANOSECONDS", 0)
    read_dataset(folder)
    with monkeypatch.context() as patch:
        patch.setattr(headers, "read_header", None)
        patch.setattr(reading, "progress", None)
        again = read_dataset(folder)
    assert (contents(again), again.notes) == (SCENE, first.notes)

    edited = SCENE | {"2": [("dog", (0, 0, 16, 10))]}
    export(name, folder, edited)
    put(folder / "images/3.jpg", "not a picture")
    del edited["3"]
    assert contents(read_dataset(folder)) == edited
    for file in tmp_path.rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:200].ljust(file.stat().st_size, b"\0"))
    assert contents(read_dataset(folder)) == edited


def test_a_folder_without_labels_or_a_wrong_path_says_so(tmp_path):
    picture(tmp_path / "1.jpg")
    with pytest.raises(BoxpaintError, match="no labels in a known format"):
        read_dataset(tmp_path)
    with pytest.raises(BoxpaintError, match="does not exist"):
        read_dataset(tmp_path / "absent")


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("1.xml", '<!DOCTYPE a [<!ENTITY e "cat">]><annotation>&e;</annotation>', "never expanded"),
        ("a.json", '{"images": [], "info": ' + "[" * 100_000, "nested"),
        ("data.yaml", "names: " + "[" * 1_000, "nested"),
        ("a.json", '{"images": [],\n"annotations": [oops]}', "line 2, near .*oops"),
    ],
    ids=["entities", "deep json", "deep yaml", "bare word"],
)
def test_unreadable_text_is_refused_with_its_cause(file, text, cause, tmp_path):
    with pytest.raises(BoxpaintError, match=f"{file}: .*{cause}"):
        read_dataset(put(tmp_path / file, text))


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    export("COCO", tmp_path)
    monkeypatch.setattr(parsing, "MAX_JSON_BYTES", 100)
    with pytest.raises(BoxpaintError, match="the limit is 100"):
        read_dataset(tmp_path)
