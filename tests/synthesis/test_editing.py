"""Adding objects to real pictures. Objects are flat colours on grey, so the pixels can check the labels."""

import json
from collections import Counter

import numpy as np
import pytest
import tiny
import torch
import yaml
from PIL import Image, ImageDraw
from torchvision.datasets import CocoDetection

import boxpaint
from boxpaint import BoxpaintError, Layout, Model, Object
from boxpaint.data.transforms import areas, intersections
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.models.patch.generator import PatchSettings
from boxpaint.synthesis import methods
from boxpaint.synthesis.journal import Journal
from boxpaint.synthesis.pose import Pose
from boxpaint.synthesis.surroundings import Surroundings

SIZE = 200, 120
COLOURS = {"common": (255, 0, 0), "rare": (0, 0, 255), "stray": (0, 255, 0), "part": (255, 255, 0)}
GREY = 128, 128, 128


def write(folder, scenes, split="train"):
    """Each scene is a picture and a list of (label, box in pixels)."""
    folder = folder / split
    (folder / "images").mkdir(parents=True)
    records = []
    for index, (image, things) in enumerate(scenes):
        image.putpixel((0, 0), (index, len(split), 128))  # no two files are the same
        image.save(path := folder / "images" / f"{index}.png")
        objects = [Object(label=label, box=np.divide(box, image.size * 2).tolist()) for label, box in things]
        records.append(Record(path, Layout(objects=objects), image.size))
    WRITERS["coco"].write(folder, records, sorted({each for _, things in scenes for each, _ in things}), {})


def scene(things, draw="ellipse"):
    image = Image.new("RGB", SIZE, GREY)
    for label, (x0, y0, x1, y1) in things:
        shape = ImageDraw.Draw(image)
        if draw == "ellipse":
            shape.ellipse((x0, y0, x1 - 1, y1 - 1), COLOURS[label])
        else:
            shape.polygon([(x0, y1 - 1), (x1 - 1, y1 - 1), ((x0 + x1) // 2, y0)], COLOURS[label])
    return image, things


def discs(count, seed=0, draw="ellipse"):
    """Three common objects to a picture, a rare one in every other, and one stray."""
    random, scenes = np.random.default_rng(seed), []
    for index in range(count):
        labels = ["common"] * 3 + ["rare"] * (index % 2) + ["stray"] * (index == 0)
        corners = [
            (8 + 38 * at + random.integers(12), random.integers(8, 90)) for at in random.permutation(5)
        ]
        scenes.append(
            scene(
                [(each, (x, y, x + 16, y + 16)) for each, (x, y) in zip(labels, corners, strict=False)], draw
            )
        )
    return scenes


def model_for(classes, fills_box=False):
    """An untrained model, whose mattes are those of the flat colours, or else the whole box."""

    def separate(edit, layouts):
        matte = (edit.pixels[0].abs().amax(0, keepdim=True) > 0.2) | fills_box
        return torch.cat([torch.zeros_like(edit.pixels[0]), matte])

    generator = PatchSettings(size=SIZE, width=4, background_width=4).build(len(classes))
    generator.separate = separate
    return Model(generator, classes, {})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discs")
    for seed, (split, count) in enumerate([("train", 10), ("val", 2), ("test", 3)]):
        write(folder, discs(count, seed), split)
    return folder


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return model_for(list(COLOURS))


def made_from(model, data, out, **options):
    boxpaint.synthesize(model, data, out, **{"count": 12} | options)
    return boxpaint.read_dataset(out).splits["train"]


def made_from_scenes(model, scenes, folder, **options):
    write(folder / "real", scenes)
    write(folder / "real", scenes[:1], "val")
    return made_from(model, folder / "real", folder / "out", **options)


def entries(folder):
    return [json.loads(line) for line in (folder / "origins.jsonl").read_text().splitlines()]


def new_objects(folder):
    return [each for entry in entries(folder) for each in entry["layout"]["objects"][entry.get("real", 0) :]]


def assert_labels_are_right(made):
    for record in made:
        pixels = np.asarray(Image.open(record.path), int)
        unboxed = np.abs(pixels - GREY).max(2) > 70
        unboxed[:: -1 + len(pixels), :: -1 + pixels.shape[1]] = False  # the mark that `write` leaves
        for label, box in record.pixel_boxes():
            x0, y0, x1, y1 = np.add(np.round(box).astype(int), (-3, -3, 3, 3)).clip(0)
            ys, xs = np.nonzero(np.abs(pixels[y0:y1, x0:x1] - COLOURS[label]).max(2) < 70)
            assert (x0 + xs.min(), y0 + ys.min(), x0 + xs.max() + 1, y0 + ys.max() + 1) == pytest.approx(
                box, abs=3.6
            )
            unboxed[y0:y1, x0:x1] = False
        assert not unboxed.any()


def test_every_box_holds_its_object_and_every_object_has_a_box(model, data, tmp_path, capsys):
    made = made_from(model, data, tmp_path)
    assert {each.size for each in made} == {SIZE}
    assert len(new_objects(tmp_path)) > 40
    assert_labels_are_right(made)
    assert {entry["origins"][0].get("turns") for entry in entries(tmp_path)} == {None, 2}
    assert "stray" not in {each["label"] for each in new_objects(tmp_path)}
    assert "Adding no stray" in capsys.readouterr().err


def test_a_matte_that_finds_nothing_leaves_no_empty_box(data, tmp_path):
    model = model_for(list(COLOURS))
    model.generator.separate = lambda edit, _: torch.zeros(4, *edit.pixels.shape[2:])
    assert_labels_are_right(made_from(model, data, tmp_path, count=4))


def test_objects_with_a_way_up_stay_upright(model, tmp_path):
    made_from_scenes(model, discs(10, draw="triangle"), tmp_path)
    assert not any("turns" in each for entry in entries(tmp_path / "out") for each in entry["origins"])


def test_a_part_goes_along_with_its_whole(model, tmp_path):
    corners = [(10 + 25 * at, 10 + 12 * at) for at in range(6)]
    scenes = [
        scene([("common", (x, y, x + 24, y + 24)), ("part", (x + 5, y + 8, x + 13, y + 16))])
        for x, y in corners
    ]
    assert_labels_are_right(made_from_scenes(model, scenes, tmp_path, turn=True))
    counts = Counter(each["label"] for each in new_objects(tmp_path / "out"))
    assert counts["part"] == counts["common"] > 12


def test_a_break_in_a_track_lands_on_a_track(tmp_path):
    scenes = []
    for index in range(8):
        image, x, y = Image.new("RGB", SIZE, "white"), 20 + 20 * index, 15 + 12 * index
        image.paste("black", (0, y, 200, y + 6))
        image.paste("white", (x, y, x + 6, y + 6))
        scenes.append((image, [("open", (x - 7, y - 7, x + 13, y + 13))]))
    made = made_from_scenes(model_for(["open"], fills_box=True), scenes, tmp_path)
    assert len(made.boxes) >= 20
    for record in made:
        is_dark = np.asarray(Image.open(record.path).convert("L")) < 128
        for _, (x0, y0, x1, y1) in record.pixel_boxes():
            row = is_dark[int((y0 + y1) / 2)]
            assert row.mean() > 0.8 and not row[int((x0 + x1) / 2)]


def test_size_follows_place_and_classes_keep_to_their_ground(model, tmp_path):
    random, scenes = np.random.default_rng(0), []
    for _ in range(16):
        image, things = Image.new("RGB", SIZE, GREY), []
        image.paste("white", (road := random.choice([0, 100]), 0, road + 100, 120))  # left or right
        for x in 110 - road, 155 - road:
            side = 10 + (y := int(random.integers(5, 85))) // 5
            things.append(("common", (x, y, x + side, y + side)))
            ImageDraw.Draw(image).ellipse((x, y, x + side - 1, y + side - 1), COLOURS["common"])
        scenes.append((image, things))
    made = made_from_scenes(model, scenes, tmp_path, turn=False, count=20)
    boxes = np.array([each["box"] for each in new_objects(tmp_path / "out")])
    assert len(boxes) > 20 and np.corrcoef(boxes[:, 1], boxes[:, 3] - boxes[:, 1])[0, 1] > 0.7
    for record in made:
        own = np.array([box for _, box in record.pixel_boxes()])
        assert (Surroundings(Image.open(record.path)).rings(own).min(2) > 220).mean(1).max() < 0.3
        assert intersections(own, own).sum() == pytest.approx(areas(own).sum())  # real ones never overlap


def test_favouring_rare_classes_levels_the_counts(model, data, tmp_path, capsys):
    made = made_from(model, data, tmp_path, favour_rare=True, count=30)
    counts = Counter(made.classes[label] for label in made.labels)
    assert counts["rare"] == pytest.approx(counts["common"], rel=0.2)
    assert f"5 (13.9%)   {counts['rare']} (" in capsys.readouterr().err


def test_counts_by_class(model, data, tmp_path, cli):
    made_from(model, data, tmp_path / "made", class_counts={"rare": 17, "common": 2})
    assert Counter(each["label"] for each in new_objects(tmp_path / "made")) == {"rare": 17, "common": 2}
    model.save(tmp_path / "model")
    for options, code, said in [
        (["--class-count", "rare=150"], 0, "of 150 new rare found a place"),
        (["--class-count", "rare=500"], 2, "each takes from 1 to 200"),
        (["--class-count", "stray=5"], 2, "stray has fewer than 3"),
        (["--class-count", "rara=5"], 2, "unknown class 'rara'"),
        (["--class-count", "rare"], 2, "as in queen=200"),
        (["--class-count", "rare=1", "--class-count", "rare=2"], 2, "twice"),
        (["--class-count", "rare=5", "--favour-rare"], 2, "Give one of them"),
        (["--method", "paste"], 2, "unknown method"),
    ]:
        out = tmp_path / str(code)
        result = cli("synthesize", tmp_path / "model", data, "--count=1", "--out", out, *options)
        assert (result[0], said in result[2], out.exists()) == (code, True, not code), result


def test_resuming_gives_the_same_files(model, data, tmp_path, monkeypatch):
    add = Journal.add

    def add_or_stop(journal, entry):
        if entry.sample == 3:
            raise KeyboardInterrupt
        add(journal, entry)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "add", add_or_stop)
        made_from(model, data, tmp_path / "resumed", count=6, with_real=True)
    for name in "resumed", "whole":
        made_from(model, data, tmp_path / name, count=6, with_real=True)
    assert tiny.files_in(tmp_path / "resumed") == tiny.files_in(tmp_path / "whole")


@pytest.mark.parametrize("method", ["inpaint", "generate"])
def test_an_object_that_fails_the_probe_leaves_neither_box_nor_paint(
    model, data, tmp_path, monkeypatch, method
):
    class Probe:
        def predict(self, images, layouts):
            return [["common"] * len(each.objects) for each in layouts]

    for name in "inpaint", "generate":
        # Each call is answered by a picture whose colour says how many objects were asked for.
        def paint(*arguments, name=name, **options):
            layouts = arguments[1:] if name == "inpaint" else arguments[0]
            images = [Image.new("RGB", SIZE, (len(each.objects), 0, 0)) for each in layouts]
            return images[0] if name == "inpaint" else images

        monkeypatch.setattr(model, name, paint)
    monkeypatch.setattr(methods, "fit_probe", lambda *_: Probe())
    made_from(model, data, tmp_path, method=method)
    assert {each["label"] for each in new_objects(tmp_path)} == {"common"}
    assert sum(entry.get("failed", 0) for entry in entries(tmp_path)) > 3
    for entry in entries(tmp_path):
        new = len(entry["layout"]["objects"]) - entry.get("real", 0)
        assert Image.open(tmp_path / entry["file"]).getpixel((5, 5)) == (new, 0, 0)


def test_pictures_with_no_room_are_not_passed_off_as_synthetic(model, tmp_path):
    scenes = [scene([("common", (5, 5, 195, 115))]) for _ in range(3)]
    with pytest.raises(BoxpaintError, match="had no place for a new object"):
        made_from_scenes(model, scenes, tmp_path, count=1)


def test_an_object_that_the_frame_cuts_off_is_not_moved(model, tmp_path, capsys):
    scenes = [
        scene([("common", (60, 20 * at, 76, 20 * at + 16)), ("rare", (2, 50, 18, 66))]) for at in (1, 2, 3)
    ]
    made_from_scenes(model, scenes, tmp_path, count=1)
    assert "Adding no rare" in capsys.readouterr().err


def test_a_model_that_cannot_edit_photographs_is_refused(data, tmp_path):
    with pytest.raises(BoxpaintError, match="--preset patch"):
        made_from(Model(tiny.generator(4), list(COLOURS), {}), data, tmp_path, method="transplant")


@pytest.mark.parametrize("label_format", WRITERS)
def test_with_real_is_ready_to_train_on(model, data, tmp_path, label_format):
    made_from(model, data, tmp_path, count=3, with_real=True, label_format=label_format)
    real, made = boxpaint.read_dataset(data).splits, boxpaint.read_dataset(tmp_path).splits
    assert {name: len(each) for name, each in made.items()} == {"train": 13, "val": 2, "test": 3}
    for name, split in made.items():
        assert_labels_are_right(split)
        assert {each.read_bytes() for each in real[name].paths} <= {each.read_bytes() for each in split.paths}
    if label_format == "yolo":
        config = yaml.safe_load((tmp_path / "data.yaml").read_text())
        assert [len(list((tmp_path / config[name]).iterdir())) for name in made] == [13, 2, 3]
    if label_format == "coco":
        loaded = [
            CocoDetection(tmp_path / at / "images", tmp_path / at / "annotations.json")
            for at in ("", "val", "test")
        ]
        assert len({number for each in loaded for number in each.ids}) == 18
        numbers = [thing["id"] for each in loaded for _, things in each for thing in things]
        assert len(set(numbers)) == sum(len(each.boxes) for each in made.values())


def test_a_real_picture_with_an_exif_turn_is_copied_upright(model, tmp_path):
    write(tmp_path / "real", discs(6))
    file, exif = tmp_path / "real/train/images/0.png", Image.Exif()
    exif[0x0112] = 6
    Image.open(file).rotate(90, expand=True).save(file, exif=exif)
    assert_labels_are_right(made_from(model, tmp_path / "real", tmp_path / "out", count=1, with_real=True))


@pytest.mark.parametrize(
    "pose", [Pose(turns, mirrored) for turns in range(4) for mirrored in (False, True)], ids=str
)
def test_a_pose_moves_pixels_boxes_and_rings_alike(pose):
    image, box = Image.new("RGB", (60, 60)), np.array([[6.0, 6, 54, 54]])
    image.paste("white", (0, 12, 20, 26))
    posed = pose.picture(image)
    assert pose.boxes(np.array([[0, 12, 20, 26]]) / 60)[0] * 60 == pytest.approx(posed.getbbox())
    assert (pose.ring(Surroundings(image).rings(box)[0]) == Surroundings(posed).rings(box)[0]).all()


def test_the_bundled_model_s_matte_covers_a_piece_and_not_the_board(real_data):
    from boxpaint.synthesis.cut_outs import separate
    from boxpaint.synthesis.donors import choose_rows, collect

    model, split = boxpaint.load("chess", "cpu"), boxpaint.read_dataset(real_data / "chess").splits["val"]
    label = split.classes.index("black-rook")
    for donor in collect(split, {label: choose_rows(split)[label][:3]})[label]:
        matte = separate(model.generator, donor, [model.classes.index("black-rook")])[3].numpy() > 0.5
        x0, y0, x1, y1 = donor.crop_boxes[0].astype(int)
        is_piece = np.asarray(donor.crop)[y0:y1, x0:x1, 1] < 40
        assert matte[y0:y1, x0:x1][is_piece].mean() > 0.85 and matte[y0:y1, x0:x1].mean() < 0.9
