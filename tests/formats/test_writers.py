"""What every writer must do."""

import os
import sys
from dataclasses import replace

import numpy as np
import pytest
import supervision
import yaml
from formats.exports import HEIGHT, SCENE, WIDTH, coco_document, contents, export, noted, picture, put
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from boxpaint import Layout, Object, read_dataset
from boxpaint.formats.generated import MARKER, mark_generated
from boxpaint.formats.layout_file import write_layouts
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS

every_writer = pytest.mark.parametrize("name", WRITERS)

starts, sides = st.floats(0, 0.5), st.floats(0.03, 0.5)
objects = st.builds(
    lambda label, x, y, width, height: Object(label=label, box=(x, y, x + width, y + height)),
    st.text(st.characters(categories=["Lu", "Nd", "P", "Sm"], max_codepoint=0x17F), min_size=1, max_size=5),
    *(starts, starts, sides, sides),
)


def write(name, folder, layouts, class_ids=None):
    """Leave a folder as `generate` does."""
    records = [
        Record(picture(folder / WRITERS[name].image_folder / f"{at}.png"), layout, (WIDTH, HEIGHT))
        for at, layout in enumerate(layouts, 1)
    ]
    classes = sorted({each.label for layout in layouts for each in layout.objects})
    WRITERS[name].write(folder, records, classes, class_ids or {})
    write_layouts(folder / "layouts.json", layouts)
    picture(folder / "sheet.png")
    picture(folder / "masks" / "1.png")
    return folder


@pytest.fixture
def layouts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    export("COCO", folder)
    return [record.layout for record in read_dataset(folder).splits["train"]]


@every_writer
@settings(max_examples=15)
@given(
    st.lists(st.builds(Layout, objects=st.lists(objects, max_size=3), seed=st.none()), min_size=1, max_size=3)
)
def test_round_trips_do_not_drift(name, tmp_path_factory, layouts):
    expected = [each for layout in layouts for each in layout.objects]
    for _ in range(3):
        split = read_dataset(write(name, tmp_path_factory.mktemp("trip"), layouts)).splits["train"]
        assert [path.parent.name for path in split.paths] == [WRITERS[name].image_folder] * len(layouts)
        layouts = [record.layout for record in split]
    assert [split.classes[label] for label in split.labels] == [each.label for each in expected]
    np.testing.assert_allclose(split.boxes.ravel(), np.ravel([each.box for each in expected]), atol=2e-6)


@pytest.mark.parametrize("name", ["coco", "yolo"])
def test_the_sources_ids_are_kept(name, tmp_path, layouts):
    dataset = read_dataset(write(name, tmp_path, layouts, {"cat": 17, "dog": 0}))
    assert (contents(dataset), dataset.class_ids) == (SCENE, {"dog": 0, "cat": 17})


def test_pycocotools_loads_what_is_written(tmp_path, layouts):
    coco = COCO(write("coco", tmp_path, layouts, {"cat": 17}) / "annotations.json")
    assert {category["name"]: number for number, category in coco.cats.items()} == {"cat": 17, "dog": 18}
    assert [each["bbox"] for each in coco.imgToAnns[1]] == [[8, 4, 32, 16], [20, 10, 60, 30]]
    assert len(coco.loadRes([each | {"score": 1} for each in coco.anns.values()]).anns) == 3


@every_writer
def test_supervision_loads_what_is_written(name, tmp_path, layouts):
    write(name, tmp_path, layouts, {"cat": 3, "dog": 1})
    load, *paths = {
        "coco": (supervision.DetectionDataset.from_coco, "images", "annotations.json"),
        "yolo": (supervision.DetectionDataset.from_yolo, "images", "labels", "data.yaml"),
        "voc": (supervision.DetectionDataset.from_pascal_voc, "JPEGImages", "Annotations"),
    }[name]
    dataset = load(*(str(tmp_path / path) for path in paths))
    assert len(dataset) == len(SCENE)
    found = dataset.annotations[str(tmp_path / paths[0] / "1.png")]
    assert [dataset.classes[number] for number in found.class_id] == ["cat", "dog"]
    # It counts VOC's near edges from 1, as the original devkit does; labelling tools count from 0.
    near_edges = [1, 1, 0, 0] if name == "voc" else 0
    np.testing.assert_allclose(found.xyxy + near_edges, [box for _, box in SCENE["1"]], atol=1e-3)


def written_yolo(folder, dataset, **options):
    records = [
        replace(each, path=picture(folder / "images" / each.path.name)) for each in dataset.splits["train"]
    ]
    WRITERS["yolo"].write(folder, iter(records), dataset.classes, dataset.class_ids, **options)
    return yaml.safe_load((folder / "data.yaml").read_text())


@pytest.mark.parametrize("knows_names", [True, False])
def test_a_roboflow_coco_export_gives_roboflow_s_yolo_numbers(tmp_path, knows_names):
    export("COCO", tmp_path / "real")
    document = coco_document()
    document["categories"].insert(0, {"id": 0, "name": "pets", "supercategory": "none"})
    dataset = read_dataset(put(tmp_path / "real/annotations.json", document))
    config = written_yolo(tmp_path / "out", dataset, yolo_names=dataset.yolo_names * knows_names)
    assert config == {"train": "images", "nc": 2, "names": ["cat", "dog"]}
    assert [row[0] for row in (tmp_path / "out/labels/1.txt").read_text().splitlines()] == ["0", "1"]


def test_a_yolo_source_keeps_its_numbers_though_its_first_class_has_no_boxes(tmp_path):
    export("YOLO", tmp_path / "real", SCENE | {"4": [("ant", (0, 0, 9, 9))]})
    put(tmp_path / "real/labels/4.txt", "")
    dataset = read_dataset(tmp_path / "real")
    assert written_yolo(tmp_path / "out", dataset, yolo_names=dataset.yolo_names)["names"] == [
        "ant",
        "cat",
        "dog",
    ]


@every_writer
def test_only_real_pictures_are_written_as_validation(name, tmp_path, layouts):
    writer, size = WRITERS[name], (WIDTH, HEIGHT)
    painted = [Record(picture(tmp_path / writer.image_folder / "1.png"), layouts[0], size)]
    real = [Record(picture(tmp_path / writer.pictures_of("val") / "2.jpg"), layouts[1], size)]
    writer.write(tmp_path, painted, ["cat", "dog"], {}, validation=real)
    dataset = read_dataset(tmp_path)
    assert [contents(dataset, split) for split in dataset.splits] == [{"1": SCENE["1"]}, {"2": SCENE["2"]}]
    if name == "yolo":
        assert yaml.safe_load((tmp_path / "data.yaml").read_text())["val"] == "val/images"


@every_writer
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such file names")
@pytest.mark.parametrize("stem", [os.fsdecode("Käse".encode("latin-1")), "a\x1b[31mb"])
def test_any_file_name_is_written_and_read_back(name, stem, tmp_path, layouts):
    path = picture(tmp_path / WRITERS[name].image_folder / f"{stem}.png")
    WRITERS[name].write(tmp_path, [Record(path, layouts[0], (WIDTH, HEIGHT))], ["cat", "dog"], {})
    assert contents(read_dataset(tmp_path)) == {stem: SCENE["1"]}


@every_writer
@pytest.mark.parametrize("inside", ["out", "val", "images/synthetic"])
@pytest.mark.parametrize("source", ["COCO", "YOLO", "Pascal VOC"])
def test_a_generated_folder_inside_a_dataset_is_not_part_of_it(name, inside, source, tmp_path, layouts):
    export(source, tmp_path)
    mark_generated(tmp_path / inside)
    picture(tmp_path / inside / "images/1.png")  # as an interrupted command leaves it
    assert contents(read_dataset(tmp_path)) == SCENE
    (tmp_path / inside / "images/1.png").unlink()
    (write(name, tmp_path / inside, layouts[::-1]) / MARKER).unlink()  # as a copy without hidden files
    dataset = read_dataset(tmp_path)
    assert (contents(dataset), len(dataset.splits["train"]), noted(dataset, "generated")) == (SCENE, 3, 1)
    assert contents(read_dataset(tmp_path / inside))["3"] == SCENE["1"]
