"""What is particular to Label Studio, VIA, CreateML, Hugging Face, KITTI, DOTA and roLabelImg."""

import json
import math

import pytest
from formats.exports import (
    SCENE,
    contents,
    export,
    noted,
    pictures,
    put,
    studio_rectangle,
    studio_result,
    table_text,
    via_region,
)

from boxpaint import BoxpaintError, read_dataset

CAT = SCENE["1"][0]  # at 8, 4, 40, 20 in a picture of 80 by 40


@pytest.fixture
def read(tmp_path):
    pictures(tmp_path, ["1"])
    return lambda name, content: contents(read_dataset(put(tmp_path / name, content).parent))["1"]


def task(*annotations, stem="1"):
    return {"data": {"photo": f"https://bucket.example/{stem}.jpg?key=1"}, "annotations": annotations}


@pytest.mark.parametrize(
    "values",
    [
        [{"x": 50, "y": 10, "width": 20, "height": 80, "rotation": 90, "rectanglelabels": ["cat"]}],
        [{"points": [[10, 10], [50, 20], [20, 50]], "polygonlabels": ["cat"]}],
        [{"x": 30, "y": 30, "radiusX": 10, "radiusY": 40, "rotation": 90, "ellipselabels": ["cat"]}],
        [{"x": 10, "y": 10, "width": 40, "height": 40}, {"labels": ["cat"]}],
    ],
    ids=["turned about its corner", "polygon", "ellipse", "class apart"],
)
def test_label_studio_shapes(read, values):
    point = studio_result({"x": 5, "y": 5, "width": 0.3, "keypointlabels": ["eye"]}, id="b")
    results = [point, *(studio_result(value, id="a") for value in values)]
    assert read("export.json", [task({"result": results})]) == [CAT]


def test_label_studio_uses_one_annotation_and_no_unlabelled_task(tmp_path):
    right, wrong = ({"result": [studio_result(studio_rectangle(*each))]} for each in SCENE["1"])
    tasks = [
        task(right | {"updated_at": "2024-02"}, wrong | {"updated_at": "2024-01"}),
        task(right | {"ground_truth": True}, wrong, stem="2"),
        task(wrong | {"was_cancelled": True}, stem="3") | {"predictions": [wrong]},
    ]
    pictures(tmp_path)
    dataset = read_dataset(put(tmp_path / "export.json", tasks))
    assert (contents(dataset), noted(dataset, "not yet labelled")) == ({"1": [CAT], "2": [CAT]}, 1)


def test_label_studio_s_short_export(read):
    shape = studio_rectangle(*CAT) | {"original_width": 80, "original_height": 40}
    assert read("min.json", [{"image": "/data/upload/3/0a1b2c3d-1.jpg", "id": 4, "label": [shape]}]) == [CAT]


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        ({"name": "polygon", "all_points_x": [8, 40, 9], "all_points_y": [4, 9, 20]}, CAT[1]),
        ({"name": "ellipse", "cx": 24, "cy": 12, "rx": 8, "ry": 16, "theta": math.pi / 2}, CAT[1]),
        ({"name": "circle", "cx": 24, "cy": 12, "r": 8}, (16, 4, 32, 20)),
    ],
)
def test_via_shapes_in_a_project_of_either_version(read, shape, box):
    region = {"shape_attributes": shape, "region_attributes": {"type": {"cat": True}, "quality": "good"}}
    for regions in ([region], {"0": region}):
        project = {"_via_settings": {}, "_via_img_metadata": {"1": {"filename": "1.jpg", "regions": regions}}}
        assert read("project.json", project) == [("cat", box)]


def test_via_drops_a_box_with_a_null_and_refuses_an_unknown_shape(read):
    regions = [via_region(*CAT), via_region(*CAT)]
    regions[1]["shape_attributes"]["x"] = None
    assert read("via.json", {"1": {"filename": "1.jpg", "regions": regions}}) == [CAT]
    regions[1]["shape_attributes"]["name"] = "star"
    with pytest.raises(BoxpaintError, match="'star'"):
        read("via.json", {"1": {"filename": "1.jpg", "regions": regions}})


def test_via_s_csv(read):
    cells = map(json.dumps, via_region(*CAT).values())
    header = ["#filename", "file_size", "region_shape_attributes", "region_attributes"]
    assert read("via.csv", table_text([header, ["1.jpg", 9, *cells]])) == [CAT]


def test_via_asks_which_attribute_is_the_class(read):
    def document(**attributes):
        return {"1": {"filename": "1.jpg", "regions": [via_region(*CAT) | {"region_attributes": attributes}]}}

    with pytest.raises(BoxpaintError, match=r"'animal' or 'colour'.*`class_name`"):
        read("via.json", document(animal="cat", colour="red"))
    assert read("via.json", document(class_name="cat", colour="red")) == [CAT]
    assert read("via.json", document(animal="cat", beast="cat")) == [CAT]
    assert read("via.json", document()) == [("object", CAT[1])]


def test_createml_with_apple_s_keys(read):
    shape = {"label": "cat", "coordinates": {"x": 24, "y": 12, "width": 32, "height": 16}}
    assert read("1.json", [{"imagefilename": "1.jpg", "annotation": [shape]}]) == [CAT]


@pytest.mark.parametrize(
    "objects", [{"bbox": [[8, 4, 32, 16]], "categories": [1]}, [{"bbox": [8, 4, 32, 16], "label": 1}]]
)
def test_hugging_face_classes_are_named_by_the_dataset_card(read, tmp_path, objects):
    line = json.dumps({"file_name": "1.jpg", "objects": objects})
    assert read("metadata.jsonl", line) == [("1", CAT[1])]
    features = "- name: category\n    dtype:\n      class_label:\n        names: {'0': dog, '1': cat}"
    put(tmp_path / "README.md", f"---\ndataset_info:\n  features:\n  {features}\n---\n# Pets")
    assert read("metadata.jsonl", line) == [CAT]


def test_kitti_as_published(tmp_path):
    export("KITTI", tmp_path / "training")
    (tmp_path / "training/images").rename(tmp_path / "training/image_2")
    for folder in ("training/image_3", "testing/image_2"):
        pictures(tmp_path / folder)
    put(tmp_path / "training/calib/1.txt", "P0:" + " 7.07e+02" * 12)
    rows = "DontCare -1 -1 -10 5 5 9 9 -1 -1 -1 -1000 -1000 -1000 -10\ndog 0 0 0 0 0 16 8 1 1 1 1 1 1 0 0.9"
    put(tmp_path / "training/label_2/2.txt", rows)
    for split, stems in (("train", "1\n3"), ("val", "2"), ("test", "1\n2\n3")):
        put(tmp_path / f"ImageSets/{split}.txt", stems)
    dataset = read_dataset(tmp_path)
    assert (contents(dataset), list(contents(dataset, "val")), len(dataset.splits)) == (SCENE, ["2"], 2)
    assert {path.parent for path in dataset.splits["train"].paths} == {tmp_path / "training/image_2"}


@pytest.mark.parametrize("row", ["8 9 20 4 40 9 20 20 cat", "8, 9, 20, 4, 40, 9, 20, 20, cat, 1"])
def test_dota_corners(read, row):
    assert read("1.txt", row) == [CAT]


def test_rolabelimg(read):
    box = f"<robndbox><cx>24</cx><cy>12</cy><w>16</w><h>32</h><angle>{math.pi / 2}</angle></robndbox>"
    assert read("1.xml", f"<annotation><object><name>cat</name>{box}</object></annotation>") == [CAT]


def test_voc_lists_beside_the_folders(tmp_path):
    export("Pascal VOC", tmp_path)
    put(tmp_path / "valid.txt", "images/2.jpg Annotations/2.xml\n")
    put(tmp_path / "test.txt", "Remember to test it.\n")
    dataset = read_dataset(tmp_path)
    assert (contents(dataset, "val"), noted(dataset, "missing")) == ({"2": SCENE["2"]}, 0)
