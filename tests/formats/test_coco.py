import math

import pytest
from formats.exports import SCENE, coco_document, contents, noted, picture, pictures, put

from boxpaint import BoxpaintError, read_dataset


@pytest.fixture
def read(tmp_path):
    def read_document(document):
        pictures(tmp_path / "images")
        put(tmp_path / "result.json", document)
        return read_dataset(tmp_path)

    return read_document


@pytest.mark.parametrize("ids", [{"cat": 0, "dog": 1}, {"cat": 1, "dog": 2}, {"cat": 17, "dog": 90}])
def test_any_numbering_gives_the_same_dataset_and_is_remembered(read, ids):
    dataset = read(coco_document(ids=ids))  # all its annotations have one id, too
    assert (contents(dataset), dataset.classes, dataset.class_ids) == (SCENE, ["cat", "dog"], ids)


@pytest.mark.parametrize(("listed", "used"), [("img-{}", "img-{}"), ("{}", None), (None, "{}")])
def test_ids_may_be_strings(read, listed, used):
    document = coco_document()
    for key, field, form in (("images", "id", listed), ("annotations", "image_id", used)):
        for each in document[key] if form else ():
            each[field] = form.format(each[field])
    assert contents(read(document)) == SCENE


@pytest.mark.parametrize("parent", ["pets", "dog"])
def test_a_roboflow_export_with_its_parent_category(tmp_path, parent):
    for folder, stem in (("train", "1"), ("valid", "2"), ("test", "3")):
        document = coco_document({stem: SCENE[stem]}, {"cat": 1, "dog": 2})
        document["categories"].insert(0, {"id": 0, "name": parent, "supercategory": "none"})
        put(tmp_path / folder / "_annotations.coco.json", document)
        pictures(tmp_path / folder, [stem])
    dataset = read_dataset(tmp_path)
    assert (contents(dataset), dataset.class_ids) == (SCENE, {"cat": 1, "dog": 2})
    assert [list(contents(dataset, split)) for split in ("train", "val", "test")] == [["1"], ["2"], ["3"]]


def test_classes_match_by_name_across_files(tmp_path):
    scene = SCENE | {"3": [("eel", (1, 1, 9, 9))]}
    pictures(tmp_path)
    put(tmp_path / "b_train.json", coco_document({"1": scene["1"]}, {"cat": 1, "dog": 2}))
    put(tmp_path / "a_val.json", coco_document({"2": scene["2"], "3": scene["3"]}, {"dog": 1, "eel": 2}))
    dataset = read_dataset(tmp_path)
    assert (contents(dataset), dataset.class_ids) == (scene, {"cat": 1, "dog": 2, "eel": 3})


def test_things_stuff_keypoints_and_captions_of_the_same_pictures_are_merged(tmp_path):
    pictures(tmp_path, ["1"])
    sky = ("sky", (0, 0, 80, 9))
    put(tmp_path / "instances.json", coco_document({"1": SCENE["1"]}))
    put(tmp_path / "keypoints.json", coco_document({"1": SCENE["1"][:1]}))
    put(tmp_path / "stuff.json", coco_document({"1": [sky]}, {"sky": 92}))
    put(tmp_path / "captions.json", coco_document() | {"annotations": [{"image_id": 1, "caption": "Pets."}]})
    dataset = read_dataset(tmp_path)
    assert contents(dataset) == {"1": [*SCENE["1"], sky]}
    assert (noted(dataset, "kept once"), noted(dataset, "passed over")) == (1, 1)


@pytest.mark.parametrize("bbox", [{}, {"bbox": []}, {"bbox": None}])
def test_a_polygon_gives_the_box_that_is_missing(read, bbox):
    document = coco_document()
    polygons = [[8, 4, 20, 5, 10, 9], [40, 20, 30, 15, 35, 10]]
    document["annotations"][0] = {"image_id": 1, "category_id": 1, "segmentation": polygons} | bbox
    dataset = read(document)
    assert (contents(dataset), noted(dataset, "polygons")) == (SCENE, 1)


@pytest.mark.parametrize(
    "form",
    ["images\\{}", "C:\\Users\\ann\\{}", "/home/ann/{}", "../../x/{}", "/data/local-files/?d=pets%2F{}"],
)
def test_a_path_from_another_computer_is_found_by_its_base_name(read, form):
    document = coco_document()
    for image in document["images"]:
        image.update(file_name=form.format(image["file_name"]), width=None, height=None)
    assert contents(read(document)) == SCENE


def test_two_pictures_of_one_name_need_a_folder_to_tell_them_apart(tmp_path):
    document = coco_document({"1": SCENE["1"]})
    first, second = picture(tmp_path / "images/a/1.jpg"), picture(tmp_path / "images/b/1.jpg")
    document["images"][0]["file_name"] = "C:\\ann\\1.jpg"
    with pytest.raises(BoxpaintError, match=f"{first} or {second}"):
        read_dataset(put(tmp_path / "labels.json", document))
    document["images"][0]["file_name"] = "C:\\ann\\b\\1.jpg"
    assert read_dataset(put(tmp_path / "labels.json", document)).splits["train"].paths == [second]


def test_splits_may_reuse_names_and_never_borrow_each_others_pictures(tmp_path):
    for split in ("train", "val"):
        pictures(tmp_path / split)
        put(tmp_path / "annotations" / f"instances_{split}.json", coco_document())
    (tmp_path / "train" / "2.jpg").unlink()
    dataset = read_dataset(tmp_path)
    assert (contents(dataset, "val"), list(contents(dataset, "train"))) == (SCENE, ["1", "3"])
    assert {path.parent.name for path in dataset.splits["train"].paths} == {"train"}


def test_crowds_rotations_strays_and_unlisted_pictures_are_counted(read, tmp_path):
    document = coco_document()
    document["annotations"][0]["attributes"] = {"occluded": False, "rotation": 90.0}
    document["annotations"][0]["bbox"] = [16, 12, 32, 16]
    document["annotations"][1]["iscrowd"] = 1
    document["annotations"][2]["image_id"] = 99
    picture(tmp_path / "images" / "4.jpg")
    dataset = read(document)
    assert contents(dataset) == {"1": [("cat", (24, 4, 40, 36)), SCENE["1"][1]], "2": [], "3": []}
    assert [noted(dataset, words) for words in ("rotated", "crowd", "does not list", "no label file")] == [
        1
    ] * 4


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("annotations", {"category_id": 7}, "category_id 7"),
        ("annotations", {"bbox": [1, 2, 3]}, "3 numbers"),
        ("annotations", {"bbox": "wide"}, r"annotations\[0\].bbox"),
        ("annotations", {"bbox": None, "segmentation": {"counts": "0"}}, "neither a bbox nor a polygon"),
        ("images", {"id": 2}, "image id 2 is listed twice"),
        ("categories", {"name": " "}, "no name"),
        ("categories", {"name": "cat\0"}, "control character"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(read, key, change, cause):
    document = coco_document()
    document[key][0].update(change)
    with pytest.raises(BoxpaintError, match=f"result.json: .*{cause}"):
        read(document)


def test_an_emptied_split_file_is_an_error(read, tmp_path):
    put(tmp_path / "val.json", "")
    with pytest.raises(BoxpaintError, match=r"val\.json: is not valid JSON"):
        read(coco_document())


@pytest.mark.parametrize("form", [float, "{}.0".format])
@pytest.mark.parametrize("keys", [("id",), ("image_id", "category_id"), ("id", "image_id", "category_id")])
def test_ids_written_with_a_decimal_point_are_whole_numbers(read, form, keys):
    document = coco_document(ids={"dog": 10, "cat": 20})
    for entry in (entry for entries in document.values() for entry in entries):
        entry.update({key: form(entry[key]) for key in keys if key in entry})
    dataset = read(document)
    assert (contents(dataset), dataset.class_ids) == (SCENE, {"dog": 10, "cat": 20})


@pytest.mark.parametrize(
    "change",
    [
        {"bbox": [0, None, 16, 8]},
        {"category_id": math.nan},
        {"bbox": [], "segmentation": [[1, 1, math.nan, 5, 9, 9]]},
    ],
)
def test_a_value_that_is_no_number_costs_its_box_alone(read, change):
    document = coco_document()
    document["annotations"][0].update(area=math.nan, iscrowd=math.nan)
    document["annotations"][2].update(change)
    dataset = read(document)
    assert (contents(dataset), noted(dataset, "dropped"), noted(dataset, "crowd")) == (
        SCENE | {"2": []},
        1,
        0,
    )


def test_a_copy_with_every_class_renamed_is_not_taken_for_more_objects(read, tmp_path):
    renamed = {stem: [(label.upper(), box) for label, box in objects] for stem, objects in SCENE.items()}
    put(tmp_path / "renamed.json", coco_document(renamed))
    with pytest.raises(BoxpaintError, match="different boxes"):
        read(coco_document())


def test_a_picture_in_two_splits_keeps_the_first_one_s_boxes(tmp_path):
    pictures(tmp_path)
    put(tmp_path / "train.json", coco_document({"1": SCENE["1"]}))
    put(tmp_path / "val.json", coco_document({"1": SCENE["2"], "2": SCENE["2"]}))
    dataset = read_dataset(tmp_path)
    assert [contents(dataset, split) for split in dataset.splits] == [{"1": SCENE["1"]}, {"2": SCENE["2"]}]


@pytest.mark.parametrize(("file", "stated"), [("instances_test", "test"), ("val/a", "val"), ("train", "")])
def test_a_lone_split_remembers_what_it_was_called(tmp_path, file, stated):
    file = put(tmp_path / f"{file}.json", coco_document())
    pictures(file.parent)
    for dataset in map(read_dataset, (tmp_path, file.parent, file)):
        assert (list(dataset.splits), dataset.stated_split) == (["train"], stated)
