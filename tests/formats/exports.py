"""One small dataset, exported in every format by code that shares nothing with the readers."""

import csv
import io
import json
from xml.sax.saxutils import escape, quoteattr

import h5py
import numpy as np
from PIL import Image

WIDTH, HEIGHT = 80, 40
SCENE = {
    "1": [("cat", (8, 4, 40, 20)), ("dog", (20, 10, 80, 40))],
    "2": [("dog", (0, 0, 16, 8))],
    "3": [],
}


def picture(path, size=(WIDTH, HEIGHT)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "teal").save(path)
    return path


def pictures(folder, stems=SCENE):
    for stem in stems:
        picture(folder / f"{stem}.jpg")


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=1)
    path.write_bytes(text.encode())
    return path


def contents(dataset, split=None):
    """The dataset in the shape of SCENE."""
    return {
        record.path.stem: [
            (label, tuple(round(edge, 2) for edge in box)) for label, box in record.pixel_boxes()
        ]
        for name, records in dataset.splits.items()
        if split in (None, name)
        for record in records
    }


def noted(dataset, words):
    return sum(note.count for note in dataset.notes if words in note.reason)


def names_in(scene):
    return sorted({label for objects in scene.values() for label, _ in objects})


def sized(box):
    x0, y0, x1, y1 = box
    return [x0, y0, x1 - x0, y1 - y0]


def image_id(stem):
    return int(stem) if stem.isdecimal() else stem


def coco_document(scene=SCENE, ids=None):
    ids = ids or {name: number for number, name in enumerate(names_in(scene), 1)}
    return {
        "images": [
            {"id": image_id(s), "file_name": f"{s}.jpg", "width": WIDTH, "height": HEIGHT} for s in scene
        ],
        "annotations": [
            {"id": 1, "image_id": image_id(stem), "category_id": ids[label], "bbox": sized(box)}
            for stem, objects in scene.items()
            for label, box in objects
        ],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }


def bndbox(box):
    edges = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    return "<bndbox>" + "".join(f"<{edge}>{value}</{edge}>" for edge, value in edges) + "</bndbox>"


def voc_text(objects, size=(WIDTH, HEIGHT), filename="", inside=""):
    things = [
        f"<object><name>{escape(label)}</name>{inside}{bndbox(box)}</object>\n" for label, box in objects
    ]
    return (
        f"<annotation>\n<filename>{filename}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{''.join(things)}</annotation>\n"
    )


def yolo_text(objects, names):
    return "".join(
        f"{names.index(label)} {(x0 + x1) / 2 / WIDTH} {(y0 + y1) / 2 / HEIGHT} "
        f"{(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT}\n"
        for label, (x0, y0, x1, y1) in objects
    )


def cvat_text(shapes_by_stem):
    images = [
        f'<image name="{stem}.jpg" width="{WIDTH}" height="{HEIGHT}">{shapes}</image>\n'
        for stem, shapes in shapes_by_stem.items()
    ]
    return f"<annotations>\n<version>1.1</version>\n{''.join(images)}</annotations>\n"


def as_coco(folder, scene):
    put(folder / "annotations.json", coco_document(scene))


def as_voc(folder, scene):
    for stem, objects in scene.items():
        put(folder / "Annotations" / f"{stem}.xml", voc_text(objects, filename=f"{stem}.jpg"))


def as_yolo(folder, scene):
    names = names_in(scene)
    put(folder / "data.yaml", f"train: images\nnames: {json.dumps(names, ensure_ascii=False)}\n")
    for stem, objects in scene.items():
        put(folder / "labels" / f"{stem}.txt", yolo_text(objects, names))


def as_cvat(folder, scene):
    box = '<box label={} xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
    shapes = {s: "".join(box.format(quoteattr(label), *b) for label, b in each) for s, each in scene.items()}
    put(folder / "annotations.xml", cvat_text(shapes))


def as_labelme(folder, scene):
    size = {"imageWidth": WIDTH, "imageHeight": HEIGHT}
    for stem, objects in scene.items():
        shapes = [{"label": name, "points": [b[:2], b[2:]], "shape_type": "rectangle"} for name, b in objects]
        put(folder / "images" / f"{stem}.json", {"shapes": shapes, "imagePath": f"{stem}.jpg"} | size)


def genome_objects(scene):
    return [
        {
            "image_id": int(stem),
            "objects": [
                {
                    "object_id": 100 * int(stem) + at,
                    "names": [label],
                    **dict(zip("xywh", sized(box), strict=True)),
                }
                for at, (label, box) in enumerate(objects)
            ],
        }
        for stem, objects in scene.items()
    ]


def as_visual_genome(folder, scene):
    put(folder / "objects.json", genome_objects(scene))


def as_sg2im(folder, scene, split="train"):
    names = ["__image__", *names_in(scene)]
    put(folder / "vocab.json", {"object_idx_to_name": names})
    labels, boxes = np.full((len(scene), 50), -1), np.full((len(scene), 50, 4), -1)
    for row, objects in enumerate(scene.values()):
        for slot, (label, box) in enumerate(objects):
            labels[row, slot], boxes[row, slot] = names.index(label), sized(box)
    with h5py.File(folder / f"{split}.h5", "w") as arrays:
        arrays["object_names"], arrays["object_boxes"] = labels, boxes
        arrays["objects_per_image"] = [len(objects) for objects in scene.values()]
        arrays["image_paths"] = [f"VG_100K/{stem}.jpg" for stem in scene]


def table_text(rows, **dialect):
    csv.writer(text := io.StringIO(), lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def as_csv(folder, scene):
    rows = [["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"]]
    for stem, objects in scene.items():
        rows += [[f"{stem}.jpg", WIDTH, HEIGHT, label, *box] for label, box in objects or [("", [""] * 4)]]
    put(folder / "boxes.csv", table_text(rows))


def studio_result(value, **fields):
    return {"from_name": "label", "original_width": WIDTH, "original_height": HEIGHT, "value": value} | fields


def studio_rectangle(label, box):
    percent = np.divide(sized(box), [WIDTH, HEIGHT] * 2) * 100
    return dict(zip(("x", "y", "width", "height"), percent, strict=True), rectanglelabels=[label])


def as_label_studio(folder, scene):
    tasks = [
        {
            "annotations": [{"result": [studio_result(studio_rectangle(*each)) for each in objects]}],
            "data": {"image": f"/data/upload/1/{stem}.jpg"},
        }
        for stem, objects in scene.items()
    ]
    put(folder / "project-1.json", tasks)


def via_region(label, box):
    shape = dict(zip(("x", "y", "width", "height"), sized(box), strict=True), name="rect")
    return {"shape_attributes": shape, "region_attributes": {"animal": label}}


def as_via(folder, scene):
    pictures = {
        f"{stem}.jpg99": {"filename": f"{stem}.jpg", "regions": [via_region(*each) for each in objects]}
        for stem, objects in scene.items()
    }
    put(folder / "via_export.json", pictures)


def as_createml(folder, scene):
    def shape(label, box):
        x, y, width, height = sized(box)
        place = {"x": x + width / 2, "y": y + height / 2, "width": width, "height": height}
        return {"label": label, "coordinates": place}

    pictures = [{"image": f"{s}.jpg", "annotations": [shape(*o) for o in each]} for s, each in scene.items()]
    put(folder / "annotations.json", pictures)


def as_hugging_face(folder, scene):
    lines = [
        {
            "file_name": f"images/{stem}.jpg",
            "objects": {"bbox": [sized(box) for _, box in each], "category": [label for label, _ in each]},
        }
        for stem, each in scene.items()
    ]
    put(folder / "metadata.jsonl", "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))


def as_kitti(folder, scene):
    row = "{} 0.00 0 -1.57 {} {} {} {} 1.5 1.6 3.9 -0.7 1.7 25.0 -1.59\n"
    for stem, objects in scene.items():
        put(folder / "label_2" / f"{stem}.txt", "".join(row.format(label, *box) for label, box in objects))


def as_dota(folder, scene):
    row = "{1} {2} {3} {2} {3} {4} {1} {4} {0} 0\n"
    for stem, objects in scene.items():
        rows = "".join(row.format(label, *box) for label, box in objects)
        put(folder / "labelTxt" / f"{stem}.txt", f"imagesource:GoogleEarth\ngsd:0.14\n{rows}")


EXPORTERS = {
    "CSV": as_csv,
    "Label Studio": as_label_studio,
    "VIA": as_via,
    "CreateML": as_createml,
    "Hugging Face": as_hugging_face,
    "KITTI": as_kitti,
    "DOTA": as_dota,
    "COCO": as_coco,
    "Pascal VOC": as_voc,
    "YOLO": as_yolo,
    "CVAT XML": as_cvat,
    "LabelMe": as_labelme,
    "Visual Genome": as_visual_genome,
    "sg2im": as_sg2im,
}


def export(name, folder, scene=SCENE):
    """Write pictures and labels, and return the label files that are text."""
    pictures(folder / "images", scene)
    EXPORTERS[name](folder, scene)
    return sorted(file for file in folder.rglob("*.*") if file.suffix not in (".jpg", ".h5"))
