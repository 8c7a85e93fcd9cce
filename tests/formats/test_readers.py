"""What every reader must do."""

import re

import pytest
from formats.exports import HEIGHT, SCENE, WIDTH, contents, export, noted, picture, put
from hypothesis import given, settings
from hypothesis import strategies as st

from boxpaint import BoxpaintError, read_dataset
from boxpaint.formats import parsing
from boxpaint.formats.readers import READERS

every_format = pytest.mark.parametrize("name", READERS)


def spans(length):
    return st.lists(st.integers(0, length), min_size=2, max_size=2, unique=True).map(sorted)


boxes = st.tuples(spans(WIDTH), spans(HEIGHT)).map(lambda s: (s[0][0], s[1][0], s[0][1], s[1][1]))
labels = st.sampled_from(["cat", "no", "007", "a & <b>", 'say "hi"', "Käse", "猫", "x: y", "[b]"])
scenes = st.dictionaries(st.sampled_from("2345"), st.lists(st.tuples(labels, boxes), max_size=4)).map(
    lambda scene: {"1": SCENE["1"]} | scene
)


@every_format
@settings(max_examples=12)
@given(scene=scenes)
def test_any_scene_is_read_as_it_was_exported(name, tmp_path_factory, scene):
    folder = tmp_path_factory.mktemp("scene")
    export(name, folder, scene)
    dataset = read_dataset(folder)
    assert (dataset.format, list(dataset.splits), contents(dataset)) == (name, ["train"], scene)
    assert noted(dataset, "backgrounds") == sum(not objects for objects in scene.values())


@every_format
@settings(max_examples=40)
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


def test_an_ambiguous_folder_lists_what_it_holds(tmp_path):
    export("COCO", tmp_path)
    export("Pascal VOC", tmp_path)
    with pytest.raises(BoxpaintError, match=r"COCO: .*annotations\.json\n  Pascal VOC: .*1\.xml and 2 more"):
        read_dataset(tmp_path)
    assert contents(read_dataset(tmp_path / "annotations.json")) == SCENE
    assert contents(read_dataset(tmp_path / "Annotations")) == SCENE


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
        ("a.json", '{"images": [],\n"annotations": [NaN]}', "line 2, near .*NaN"),
    ],
    ids=["entities", "deep json", "deep yaml", "nan"],
)
def test_unreadable_text_is_refused_with_its_cause(file, text, cause, tmp_path):
    with pytest.raises(BoxpaintError, match=f"{file}: .*{cause}"):
        read_dataset(put(tmp_path / file, text))


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    export("COCO", tmp_path)
    monkeypatch.setattr(parsing, "MAX_JSON_BYTES", 100)
    with pytest.raises(BoxpaintError, match="the limit is 100"):
        read_dataset(tmp_path)
