"""The family patch: tiles, edits, plates, twins and training."""

import numpy as np
import onnxruntime
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st
from PIL import Image

import boxpaint
from boxpaint import BoxpaintError, Layout, Model, Object
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.inference.exporting import export_onnx
from boxpaint.inference.inpainting import INPAINT_MARGIN, clusters
from boxpaint.inference.latents import Latents, inputs_for
from boxpaint.models.patch.alignment import matching_plate
from boxpaint.models.patch.batches import Patches
from boxpaint.models.patch.foreground import Layer
from boxpaint.models.patch.generator import PatchSettings
from boxpaint.models.patch.sketches import LOOK_WIDTH, PROTOTYPES, SIDE, Sketches
from boxpaint.models.patch.twins import ClassFit, Thumbnails
from boxpaint.nn.basics import resize
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.size import Size
from boxpaint.training.choice import choose_preset, default_size, shrinking_remark

OBJECTS = [
    Object(label="a", box=(0.1, 0.1, 0.45, 0.6), seed=1),
    Object(label="b", box=(0.35, 0.3, 0.6, 0.7), seed=2),
    Object(label="a", box=(0.85, 0.8, 1.0, 1.0), seed=3),
]
BOX = torch.tensor([0.2, 0.2, 0.4, 0.4])
LAYOUT = Layout(objects=OBJECTS, seed=4)


def pixels(image):
    return np.asarray(image, int)


def noisy(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8))


@pytest.fixture
def model():
    """No layer is at zero, so that each part affects the picture."""
    generator = PatchSettings(size=(160, 120), width=8, background_width=8).build(2)
    generator.background.to_rgb.weight.data.normal_(0, 0.3)
    generator.foreground.adaption.gate.data.fill_(0.5)
    generator.foreground.log_sizes.copy_(torch.tensor([[3.0, 3.0], [0.3, 0.3]]))
    generator.plates.pictures.random_(64, 192)
    generator.sketches.pictures.classes.random_(-20, 20)
    generator.sketches.embedded.classes[0] = 1
    return Model(generator, ["a", "b"], {})


def write_dataset(folder, sizes, scene=None):
    """Red squares on one scene, or else on noise of each picture's own."""
    random, records = np.random.default_rng(0), []
    (folder / "images").mkdir(parents=True)
    for index, size in enumerate(sizes):
        image = scene.copy() if scene else noisy(*size, seed=index)
        x, y = (int(random.integers(side - 20)) for side in size)
        image.paste((255, 0, 0), (x, y, x + 20, y + 20))
        image.save(path := folder / "images" / f"{index}.png")
        box = np.divide((x, y, x + 20, y + 20), size * 2).tolist()
        records.append(Record(path, Layout(objects=[Object(label="red", box=box)]), size))
    WRITERS["coco"].write(folder, records, ["red"], {})
    return boxpaint.read_dataset(folder)


def patches(dataset, size, mirror=False):
    return Patches(dataset.splits["train"], Size(*size), 32, 8, mirror, 0, tiny.CPU)


@pytest.mark.parametrize("size", [None, (333, 97), (40, 250)], ids=str)
def test_tiled_equals_whole(model, size):
    model.generator.tile_sides = 4096, 4096
    (whole,) = model.paint([LAYOUT], size=size, masks=True)
    model.generator.tile_sides = 56, 40
    (tiled,) = model.paint([LAYOUT], size=size, masks=True)
    assert whole.image.size == (size or model.size)
    np.testing.assert_allclose(pixels(tiled.image), pixels(whole.image), atol=1)
    np.testing.assert_allclose(tiled.adapted_masks, whole.adapted_masks, atol=1e-4)
    np.testing.assert_allclose(tiled.raw_masks, whole.raw_masks, atol=1e-4)
    assert 0.2 < whole.adapted_masks.sum(0).max() <= 1


def test_masks_enlarged_in_their_windows_are_those_enlarged_whole():
    masks, alpha = torch.zeros(1, 4, 10, 12), torch.rand(1, 1, 20, 24)
    masks[0, 0, 3:6, 4:9], masks[0, 1, :2, 9:], masks[0, 2] = torch.rand(3, 5), 0.7, torch.rand(10, 12)
    found = torch.zeros(4, 20, 24)
    for plane, (window, values) in zip(
        found, Layer(None, alpha, None, masks).shares_in_windows(), strict=True
    ):
        plane[window] = values
    torch.testing.assert_close(found[None], resize(masks, (20, 24)) * alpha)


@pytest.mark.parametrize("family", ["patch", "lama"])
def test_mask_entropy_alone_is_that_of_the_whole_masks(model, family):
    model.generator.tile_sides = 768, 80
    model = model if family == "patch" else Model(tiny.generator(2), model.classes, {})
    layouts = [LAYOUT, Layout(objects=[]), Layout(objects=OBJECTS[1:])]
    for whole, alone in zip(*(model.paint(layouts, masks=each) for each in (True, "entropy")), strict=True):
        shares = torch.from_numpy(whole.adapted_masks)
        shares = torch.cat([shares, (1 - shares.sum(0, keepdim=True)).clamp(min=0)])
        assert alone.mask_entropy == pytest.approx(float(torch.special.entr(shares).sum(0).mean()), rel=1e-4)
        assert (alone.image, alone.adapted_masks) == (whole.image, None)


def test_batch_and_order_change_nothing_after_saving_and_loading(model, tmp_path):
    model.save(tmp_path / "model")
    others = [Layout(objects=[]), Layout(objects=OBJECTS * 3), Layout(objects=OBJECTS[::-1], seed=4)]
    among = boxpaint.load(tmp_path / "model", "cpu").generate(others)[2]
    np.testing.assert_allclose(pixels(among), pixels(model.generate([LAYOUT])[0]), atol=1)


def test_the_onnx_graph_paints_the_same(model, tmp_path):
    export_onnx(model, tmp_path / "model.onnx")
    inputs, width = inputs_for([LAYOUT], slice(1), model.generator.noise_length, Latents()), LOOK_WIDTH
    feed = {
        "boxes": np.array([[*(each.box for each in OBJECTS), (0, 0, 0, 0)]], np.float32),
        "labels": np.array([[0, 1, 0, -1]]),
        "z_image": inputs.image[:, :width].numpy(),
        "z_objects": np.pad(inputs.objects[None, :, :width].numpy(), ((0, 0), (0, 1), (0, 0))),
        "noise": inputs.noise.numpy(),
    }
    (images,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, feed)
    np.testing.assert_allclose(
        (images[0].transpose(1, 2, 0) + 1) * 127.5, pixels(model.generate([LAYOUT])[0]), atol=1
    )


@pytest.mark.parametrize("size", [(160, 120), (1501, 997), (33, 7)], ids=str)
def test_inpainting_changes_its_boxes_and_nothing_beyond_the_margin(model, size):
    photo, erased = noisy(*size), (0.05, 0.75, 0.25, 0.95)
    before = pixels(photo)
    changed = (pixels(model.inpaint(photo, LAYOUT, erase=[erased])) != before).any(2)
    assert (pixels(photo) == before).all()
    y, x = np.indices(changed.shape) + 0.5
    distances = [
        np.hypot(np.maximum(x0 - x, x - x1).clip(0), np.maximum(y0 - y, y - y1).clip(0))
        for x0, y0, x1, y1 in np.multiply([*(each.box for each in OBJECTS), erased], size * 2)
    ]
    assert not changed[np.min(distances, 0) > INPAINT_MARGIN].any()
    assert all(changed[each == 0].mean() > 0.9 for each in distances)


def test_a_clear_layer_leaves_the_photograph_as_it_is(model):
    model.generator.foreground.object_maps.blocks[-1][-1].bias.data[0] = -50
    photo = noisy(400, 300)
    assert (pixels(model.inpaint(photo, LAYOUT)) == pixels(photo)).all()


def test_erasing_does_not_depend_on_what_was_in_the_box(model):
    photo, other = noisy(160, 120), noisy(160, 120)
    other.paste((255, 0, 0), (40, 30, 80, 60))
    one, two = (pixels(model.inpaint(each, erase=[(0.25, 0.25, 0.5, 0.5)])) for each in (photo, other))
    assert (one == two).all()


def test_a_photograph_is_edited_upright(model, tmp_path):
    photo, exif = noisy(160, 120), Image.Exif()
    exif[0x0112] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    for given_as in tmp_path / "turned.png", Image.open(tmp_path / "turned.png"):
        assert (pixels(model.inpaint(given_as, LAYOUT)) == pixels(model.inpaint(photo, LAYOUT))).all()


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_transparent_picture_lies_on_white_as_its_file_does(model, mode, tmp_path):
    photo = noisy(160, 120).convert("RGBA")
    photo.paste((0, 0, 0, 0), (0, 100, 30, 120))
    photo.convert(mode).save(tmp_path / "clear.png")
    opened, by_path = (model.inpaint(each, LAYOUT) for each in (photo.convert(mode), tmp_path / "clear.png"))
    assert (pixels(opened) == pixels(by_path)).all()
    assert opened.getpixel((5, 110)) == (255, 255, 255)


def test_a_crowd_is_summed_box_by_box_and_in_parts_as_it_is_all_at_once(model):
    layouts, generator = tiny.layouts([70], classes=2), model.generator
    inputs = generator.random_inputs(layouts, torch.default_generator)._replace(size=Size(48, 40))
    with torch.no_grad():
        plain = generator.paint(layouts, inputs).images
    with torch.inference_mode():
        torch.testing.assert_close(generator.paint(layouts, inputs).images, plain, atol=1e-4, rtol=0)


@limits(max_examples=40)
@given(st.lists(st.tuples(*[st.floats(0, 0.8)] * 2, *[st.floats(0.01, 0.2)] * 2), max_size=12))
def test_clusters_hold_each_box_once_and_never_meet(places):
    boxes = [(x, y, x + width, y + height) for x, y, width, height in places]
    parts = clusters(Layout(objects=[], erase=boxes), (500, 500))
    assert sorted(box for part in parts for box in part.erase) == sorted(boxes)
    count = np.zeros((500, 500))
    for part in parts:
        (x0, y0, _, _), (_, _, x1, y1) = np.min(part.erase, 0) * 500 - 7, np.max(part.erase, 0) * 500 + 7
        count[max(int(y0), 0) : int(y1), max(int(x0), 0) : int(x1)] += 1
    assert count.max() <= 1


def test_generate_onto_gives_the_pixels_of_inpaint(model, cli, tmp_path):
    edit, photo = LAYOUT.model_copy(update={"erase": [(0.7, 0.1, 0.9, 0.3)]}), noisy(300, 200)
    model.save(tmp_path / "model"), photo.save(tmp_path / "photo.png")
    (tmp_path / "edit.json").write_text(edit.model_dump_json())
    command = "generate", tmp_path / "model", tmp_path / "edit.json", "--device=cpu", "--out"
    assert cli(*command, tmp_path / "out", "--onto", tmp_path / "photo.png")[0] == 0
    (record,) = boxpaint.read_dataset(tmp_path / "out").splits["train"]
    assert (pixels(Image.open(record.path)) == pixels(model.inpaint(photo, edit))).all()
    code, _, message = cli(*command, tmp_path / "other")
    assert (code, "--onto" in message, (tmp_path / "other").exists()) == (2, True, False)


def test_other_families_refuse_other_sizes_and_photographs():
    model = Model(tiny.generator(), list("abc"), {})
    with pytest.raises(BoxpaintError, match="only at 32x32"):
        model.generate([LAYOUT], size=64)
    with pytest.raises(BoxpaintError, match="--preset patch"):
        model.inpaint(noisy(32, 32), LAYOUT)


def test_a_fixed_camera_gives_its_scene_without_the_objects_and_any_other_a_plain_plate(tmp_path):
    scene = noisy(96, 64, seed=99)
    fixed = patches(write_dataset(tmp_path / "fixed", [(96, 64)] * 30, scene), (96, 64)).scenery
    assert (fixed.plates[fixed.shares.argmax()] == pixels(scene)).all()
    moving = patches(write_dataset(tmp_path / "moving", [(96, 64)] * 30), (96, 64)).scenery
    assert np.ptp(moving.plates, axis=(1, 2)).max() == 0


def test_a_shifted_scene_is_matched_despite_a_neighbour_and_a_strange_one_is_not(model):
    plates, window = model.generator.plates, torch.tensor([[40 / 160, 40 / 120, 104 / 160, 88 / 120]])
    shown = plates.pictures[1, 35:83, 47:111].permute(2, 0, 1)[None] / 127.5 - 1
    known, photo = torch.ones(1, 1, 48, 64), shown.clone()
    known[..., 10:30, 10:30], photo[..., 10:30, 10:45] = 0, -1  # the hole, and a neighbour beside it
    plate, trusted = matching_plate(plates, window, photo, known)
    torch.testing.assert_close(plate, shown, atol=1e-3, rtol=0)
    assert trusted.sum() == 48 * 64 - 20 * 35
    assert not matching_plate(plates, window, torch.rand_like(shown), known)[0].any()


def test_a_datasets_layouts_are_painted_in_their_pictures_shapes(model, cli, tmp_path):
    write_dataset(tmp_path / "data", [(400, 300), (100, 200), (400, 300)])
    Model(model.generator, ["red", "b"], {}).save(tmp_path / "model")
    assert (
        cli("generate", tmp_path / "model", tmp_path / "data", "--out", tmp_path / "out", "--samples=2")[0]
        == 0
    )
    written = boxpaint.read_dataset(tmp_path / "out")
    assert written.splits["train"].sizes.tolist() == [[160, 120]] * 2 + [[80, 160]] * 2 + [[160, 120]] * 2
    assert "resized" not in written.summary()  # the labels state the same sizes


@pytest.mark.parametrize("mirror", [False, True])
def test_boxes_lie_on_their_objects_in_patches_of_pictures_of_any_shape(tmp_path, mirror):
    batch = patches(
        write_dataset(tmp_path, [(200, 100), (100, 200), (400, 400), (25, 90)]), (200, 100), mirror
    ).read(range(40))
    layouts, seen = batch.layouts, 0
    for image, box in zip(batch.images, layouts.boxes[:, 0] * 32, strict=True):
        x0, y0, x1, y1 = (box + torch.tensor([2, 2, -1, -1])).clamp(0, 32).int()
        if box.any():
            assert abs((box[2] - box[0]) / (box[3] - box[1]) - 1) < 0.02  # still square
            assert (image[0, y0:y1, x0:x1] > 0.9).all() and (image[1, y0:y1, x0:x1] < -0.9).all()
            seen += bool(x1 > x0 and y1 > y0)
    assert seen >= 30


def fitted_sketches(real, boxes):
    """For one class with these thumbnails [N, SIDE, SIDE, 3], on a plain grey background."""
    thumbnails = Thumbnails(real.flatten(1), *[torch.zeros_like(real).flatten(1)] * 2)
    fit, sketches = ClassFit(thumbnails, boxes), Sketches(1)
    sketches.pictures.classes[0], sketches.priors.classes[0] = fit.pictures(), fit.priors
    sketches.bounds.classes[0] = fit.bounds
    sketches.embedded.classes[0] = fit.is_embedded
    return fit, sketches


def test_a_twins_look_gives_its_sketch_and_random_looks_vary_as_real_objects_do():
    real, brightness = torch.zeros(200, SIDE, SIDE, 3), torch.randn(200) * 0.2
    real[:, 8:24, 8:24] = brightness[:, None, None, None]
    (fit, sketches), labels = fitted_sketches(real, BOX.expand(200, 4)), torch.zeros(200, dtype=torch.long)
    zeros, random = torch.zeros(1, SIDE * SIDE * 3), np.random.default_rng(0)
    looks = np.array(
        [fit.jittered(fit.look(Thumbnails(each.view(1, -1), zeros, zeros)), random) for each in real]
    )
    assert not fit.is_embedded
    torch.testing.assert_close(
        sketches(labels, torch.from_numpy(looks))[:, 0, 16, 16], brightness, atol=0.08, rtol=0
    )
    drawn = sketches(labels, sketches.looks(labels, BOX.expand(200, 4), torch.randn(200, LOOK_WIDTH)))[
        :, 0, 16, 16
    ]
    assert float(drawn.std()) == pytest.approx(float(brightness.std()), rel=0.25)


def test_no_sketch_is_a_copy_of_a_lone_object():
    real = 0.05 * torch.randn(40, SIDE, SIDE, 3)
    real[0, 8:24, 8:24] = 1
    for count in 1, 40:
        fit, _ = fitted_sketches(real[:count], BOX.expand(count, 4))
        assert fit.pictures()[:PROTOTYPES].max() < 127 / 3


def test_a_look_suits_the_place_of_its_box():
    """Objects get brighter from left to right."""
    real, across = torch.zeros(200, SIDE, SIDE, 3), torch.linspace(0, 0.6, 200)
    real[:, 8:24, 8:24] = across[:, None, None, None]
    boxes, labels = BOX + across[:, None] * torch.tensor([1, 0, 1, 0]), torch.zeros(200, dtype=torch.long)
    _, sketches = fitted_sketches(real, boxes)
    drawn = sketches(labels, sketches.looks(labels, boxes, torch.randn(200, LOOK_WIDTH)))[:, 0, 16, 16]
    assert (drawn - across).abs().mean() < 0.08  # by chance it would be 0.2


def test_an_embedded_object_takes_the_direction_of_the_track_that_it_is_put_on():
    across = torch.zeros(SIDE, SIDE, 3)
    across[12:20] = -1
    tracks = torch.stack([across, across.transpose(0, 1)])
    real = tracks.repeat(50, 1, 1, 1) + 0.02 * torch.randn(100, SIDE, SIDE, 3)
    real[:, 8:24, 8:24] = 0  # the break
    (fit, sketches), labels = fitted_sketches(real, BOX.expand(100, 4)), torch.zeros(20, dtype=torch.long)
    looks = sketches.looks(
        labels, BOX.expand(20, 4), torch.randn(20, LOOK_WIDTH), tracks.repeat(10, 1, 1, 1).permute(0, 3, 1, 2)
    )
    assert fit.is_embedded and (looks[:, :PROTOTYPES].sum(1) == 1).all()
    assert (sketches(labels, looks)[:, 0, 16, 5] < -0.5).tolist() == [True, False] * 10


def test_only_objects_mostly_in_view_are_judged():
    boxes = [(0.2, 0.2, 0.4, 0.4), (0.9, 0.2, 1.3, 0.4), (-1, -1, 2, 0.8), (1.1, 0, 1.5, 1)]
    assert LayoutBatch.pad([boxes], [[0] * 4]).in_view().tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("name", "preset", "size"),
    [
        ("chess", "patch", (640, 429)),
        ("bccd", "patch", (640, 480)),
        ("pcb", "patch", (640, 640)),
        ("pores", "patch", (600, 600)),
        ("coco-8k", "fast", (64, 64)),
    ],
)
def test_the_default_follows_the_data(real_data, name, preset, size):
    split = boxpaint.read_dataset(real_data / name).splits["train"]
    assert (choose_preset(split).preset, default_size(split)) == (preset, size)
    assert shrinking_remark(split, default_size(split)) is None
    assert (shrinking_remark(split, Size(64, 64)) is not None) == (name in ("chess", "pcb", "pores"))
