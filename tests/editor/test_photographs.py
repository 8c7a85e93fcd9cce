"""Editing real photographs in a browser."""

import shutil

import numpy as np
import pytest
from editor_page import near
from PIL import Image
from PIL.ExifTags import Base

import boxpaint
from boxpaint.data.images import open_rgb


@pytest.fixture
def editor(open_editor, photo_address):
    return open_editor(photo_address)


def test_real_objects_are_moved_deleted_and_brought_back(editor, patch_model, record):
    photo = open_rgb(record.path)
    assert editor.pixels() == photo.tobytes()
    assert not editor.page.is_visible("[data-command=rawMasks]")

    editor.mouse.click(*editor.point(0.75, 0.2))
    assert editor.scene() is None  # selecting changes nothing
    editor.page.click("#variations > :nth-child(3)")
    assert editor.pixels() != photo.tobytes()
    editor.page.click("#variations > :nth-child(1)")
    assert editor.pixels() == photo.tobytes()

    editor.press("Delete")
    editor.settle()
    with editor.page.expect_response("**/api/inpaint?*") as answer:
        editor.hold_and_move((0.25, 0.25), (0.25, 0.75), steps=1)
    assert sorted("picture" in region for region in answer.value.json()) == [False, True, True]
    editor.mouse.move(*editor.point(0.35, 0.75))
    editor.mouse.up()
    layout = editor.layout()
    assert layout.erase == [each.box for each in record.layout.objects[::-1]]
    assert editor.boxes() == [near(0.2, 0.6, 0.5, 0.9)]
    assert editor.pixels() == patch_model.inpaint(photo, layout).tobytes()

    editor.page.keyboard.down("c")
    assert editor.page.is_visible("#original") and editor.pixels("#original") == photo.tobytes()
    editor.page.keyboard.up("c")
    assert not editor.page.is_visible("#original")
    editor.press("Control+z", "Control+z")
    assert editor.pixels() == photo.tobytes()


def test_labels_stay_true_to_what_is_erased(editor):
    editor.drag((0.7, 0.5), (0.95, 0.25))
    editor.press("p")  # a label that overlaps the second cat, for which nothing is painted
    labelled = editor.scene()
    assert editor.layout().objects == []
    editor.page.click("#variations > :nth-child(2)")
    assert len(editor.layout().objects) == 2
    editor.page.click("#variations > :nth-child(1)")
    assert editor.scene() == labelled
    editor.press("Delete")
    assert [each.box for each in editor.layout().objects] == [near(0.6, 0.1, 0.9, 0.3)]  # painted again
    editor.press("e")
    editor.drag((0.05, 0.05), (0.38, 0.45))
    assert editor.boxes() == [near(0.6, 0.1, 0.9, 0.3)]
    assert near(0.1, 0.1, 0.4, 0.4) in editor.layout().erase


def test_boxes_are_drawn_in_place_after_zooming_and_panning(editor):
    fitted, fixed = editor.frame(), editor.point(0.5, 0.7)
    editor.mouse.move(*fixed)
    for _ in range(4):
        editor.mouse.wheel(0, -120)
    editor.page.wait_for_function(f"() => frame.clientWidth > {2.5 * fitted['width']}")
    assert editor.point(0.5, 0.7) == pytest.approx(fixed, abs=2)
    editor.page.keyboard.down("Space")
    editor.drag((0.5, 0.7), (0.55, 0.7))
    editor.page.keyboard.up("Space")
    assert editor.point(0.45, 0.7) == pytest.approx(fixed, abs=2)
    editor.drag((0.45, 0.65), (0.5, 0.75))
    assert editor.boxes()[2:] == [near(0.45, 0.65, 0.5, 0.75)]
    editor.press("0")
    assert editor.frame() == fitted


def test_an_opened_photograph_outlasts_a_restart_and_saves_as_a_dataset(
    open_editor, serve, cli, patch_file, patch_model, record, tmp_path
):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    open_rgb(record.path).save(file := tmp_path / "on its side.jpg", exif=exif)
    with serve(patch_model, sources={"sofa": record}, workspace="uploads") as address:
        editor = open_editor(address)
        editor.drag((0.25, 0.25), (0.25, 0.75))
        archives = [editor.save("saveDataset", tmp_path)]
        layout, edited = editor.save("saveLayout", tmp_path), editor.pixels()
        editor.open(file)
        editor.drag((0.2, 0.2), (0.6, 0.5))
    with serve(patch_model, sources={"sofa": record}, workspace="uploads"):
        editor.reload()
        expected = patch_model.inpaint(open_rgb(file), editor.layout())
        assert (
            editor.pixels()
            == expected.tobytes()
            == Image.open(editor.save("savePicture", tmp_path)).tobytes()
        )
        archives.append(editor.save("saveDataset", tmp_path))
        editor.open(layout, record.path)
        assert editor.pixels() == edited
        assert editor.boxes() == [near(0.6, 0.1, 0.9, 0.3), near(0.1, 0.6, 0.4, 0.9)]

    assert cli("generate", patch_file, layout, "--onto", record.path, "--out", tmp_path / "out")[0] == 0
    assert Image.open(next(tmp_path.glob("out/images/*"))).tobytes() == edited
    for archive in archives:
        shutil.unpack_archive(archive, tmp_path / "mine")
    [split] = boxpaint.read_dataset(tmp_path / "mine").splits.values()
    upright, wide = sorted(split, key=lambda each: each.size)
    assert (upright.size, open_rgb(wide.path).tobytes()) == ((200, 300), edited)
    assert [each.box for each in upright.layout.objects] == [near(0.2, 0.2, 0.6, 0.5)]
    assert np.allclose([each.box for each in wide.layout.objects], editor.boxes(), atol=1e-4)
