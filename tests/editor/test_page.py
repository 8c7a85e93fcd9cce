"""The editor in a real browser, used as a person would use it."""

import json

import pytest
from editor_page import near
from PIL import Image


def test_move_resize_and_draw_with_undo(editor, model):
    first = editor.pixels()
    editor.hold_and_move((0.25, 0.25), (0.35, 0.55))
    assert editor.pixels() != first  # before the button is released
    editor.mouse.up()
    assert editor.layout().objects[0].box == near(0.2, 0.4, 0.5, 0.7)
    editor.drag((0.5, 0.7), (0.6, 1.2))
    assert editor.layout().objects[0].box == near(0.2, 0.4, 0.6, 1)
    editor.drag((0.9, 0.9), (0.7, 0.5))
    assert editor.layout().objects[2].box == near(0.7, 0.5, 0.9, 0.9)
    editor.drag((0.8, 0.7), (1.1, 0.7))
    edited = editor.layout()
    assert edited.objects[2].box == near(0.8, 0.5, 1, 0.9)
    assert editor.pixels() == model.generate([edited])[0].tobytes()

    editor.press(*["Control+z"] * 4)  # a gesture is one step
    assert editor.pixels() == first
    assert editor.page.is_disabled("[data-command=undo]")
    editor.press(*["Control+Shift+z"] * 3)
    editor.reload()
    editor.click("redo")
    assert editor.layout() == edited


def test_keyboard_classes_and_fields(editor, model):
    editor.press("]", "Control+d", "l", *"creme", "Enter")
    original, _, copy = editor.layout().objects
    assert (copy.label, copy.seed) == ("Crème brûlée", original.seed)
    editor.press("Shift+ArrowRight", "Alt+ArrowDown")
    assert editor.layout().objects[2].box == near(0.14 + 8 / 48, 0.14, 0.44 + 8 / 48, 0.44 + 1 / 32)
    editor.page.get_by_label("Width, in pixels").fill("24")
    editor.press("Enter")
    assert editor.layout().objects[2].box[2] == pytest.approx(0.14 + 32 / 48, abs=1e-4)
    editor.mouse.dblclick(*editor.point(0.87, 0.13))
    editor.page.click("#relabel button:has-text('img')")
    assert editor.layout().objects[1].label == model.classes[2]
    editor.press("Delete")
    assert [each.label for each in editor.layout().objects] == ["cat", "Crème brûlée"]

    editor.press("/", *"src", "Enter")
    editor.mouse.click(*editor.point(0.35, 0.35))  # over other boxes, and at its class's usual size
    placed = editor.layout().objects[2]
    assert (placed.label, placed.box) == (model.classes[2], near(0.05, 0.05, 0.65, 0.65))
    for place in ("#object-label", "#variations-title", "#objects", "#palette"):
        assert model.classes[2] in editor.page.text_content(place)
    editor.click("clear")
    assert (
        editor.pixels() == model.generate([editor.layout().model_copy(update={"objects": []})])[0].tobytes()
    )


def test_rerolls_variations_and_overlays(editor, model):
    def seeds():
        layout = editor.layout()
        return [layout.seed, *(each.seed for each in layout.objects)]

    def changed_by(action):
        before = seeds()
        action()
        return [old != new for old, new in zip(before, seeds(), strict=True)]

    def pick(window):
        editor.page.wait_for_selector(".stale", state="detached")
        shown = editor.pixels("#variations :nth-child(4) > img")
        editor.page.click("#variations > :nth-child(4)")
        assert Image.frombytes("RGB", model.size, editor.pixels()).crop(window).tobytes() == shown

    editor.page.locator("#truncation").fill("0.5")
    assert editor.layout().truncation == 0.5
    assert changed_by(lambda: editor.press("s")) == [True, False, False]
    assert changed_by(lambda: pick((0, 0, 48, 32))) == [True, False, False]
    editor.page.click("#objects > :nth-child(2)")
    assert changed_by(lambda: editor.press("r")) == [False, False, True]
    assert changed_by(lambda: pick((24, 0, 48, 24))) == [False, False, True]
    assert changed_by(lambda: editor.click("rerollAll")) == [True, True, True]

    editor.click("rawMasks")
    raw = editor.pixels("#masks")
    editor.click("adaptedMasks")
    assert editor.pixels("#masks") != raw
    assert editor.page.is_visible("#masks")
    editor.press("3")
    editor.page.wait_for_selector("#masks", state="hidden")
    editor.page.click("#starts > :nth-child(2)")
    assert editor.layout().objects[0].box == model.examples[1].objects[0].box


def test_a_saved_layout_generates_the_saved_picture(editor, cli, model_file, tmp_path):
    editor.open_layouts({"objects": [{"label": "dog", "box": [0, 0, 1, 1]}]})
    assert "mine.json: layout 0: unknown class 'dog'" in editor.page.text_content("#notice:visible")
    seed = 2**63 - 1  # more digits than a JavaScript number holds
    editor.open_layouts({"objects": [{"label": "Crème brûlée", "box": [0, 0, 0.5, 0.5]}], "seed": seed})
    editor.reload()
    editor.drag((0.2, 0.2), (0.4, 0.5))
    editor.page.locator("#truncation").fill("1.3")
    layout, picture = editor.save("saveLayout", tmp_path), editor.save("savePicture", tmp_path)

    assert layout.stem == picture.stem
    assert json.loads(layout.read_bytes())["seed"] == seed
    assert cli("generate", model_file, layout, "--out", tmp_path / "out", "--device", "cpu")[0] == 0
    generated = Image.open(tmp_path / "out" / "images" / "00000.png")
    assert generated.tobytes() == Image.open(picture).tobytes() == editor.pixels()


def test_a_slow_server_gets_only_the_newest_layout(editor):
    editor.page.wait_for_selector(".stale", state="detached")
    held = []
    editor.page.route("**/api/paint?*", lambda route: held.append(route))
    editor.hold_and_move((0.25, 0.25), (0.55, 0.65), steps=12)
    assert len(held) == 1
    with editor.page.expect_request("**/api/paint?*") as following:
        held[0].continue_()
    assert following.value.post_data_json["objects"][0]["box"] == near(0.4, 0.5, 0.7, 0.8)


def test_the_selected_box_is_the_one_that_moves(editor):
    boxes = [0.2, 0.3, 0.7, 0.8], [0.4, 0.5, 0.5, 0.6]
    editor.open_layouts({"objects": [{"label": "cat", "box": box} for box in boxes]})
    editor.press("b")
    editor.page.click("#objects > :first-child")  # ends drawing
    editor.drag((0.45, 0.55), (0.45, 0.6))  # over the smaller box
    x, y = editor.point(0.2, 0.35)
    editor.mouse.move(x + 12, y - 14)  # the name tag
    editor.mouse.down()
    editor.mouse.move(editor.point(0.3, 0)[0] + 12, y - 14)
    editor.mouse.up()
    assert editor.boxes() == [near(0.3, 0.35, 0.8, 0.85), near(*boxes[1])]

    editor.mouse.click(*editor.point(0.45, 0.55))  # a click still reaches the smaller one
    editor.press("Delete", "b", "n")
    editor.drag((0.5, 0.5), (0.5, 0.3))
    assert editor.boxes() == [near(0.3, 0.35, 0.8, 0.85), near(0.35, 0.15, 0.65, 0.45)]


def test_clicks_go_on_placing_and_copies_never_hide_each_other(editor):
    editor.click("clear")
    editor.press("b")
    for place in (0.2, 0.2), (0.5, 0.5), (0.99, 0.99):
        editor.mouse.dblclick(*editor.point(*place))
    assert len(editor.boxes()) == 3
    editor.press(*["Control+d"] * 4, "n", "n")
    assert len(set(editor.boxes())) == 9


def test_escape_cancels_a_drag_a_number_and_a_search(editor):
    first = editor.pixels()
    for start in (0.25, 0.25), (0.4, 0.4), (0.7, 0.7):  # a box, its handle, the background
        editor.hold_and_move(start, (0.6, 0.9))
        assert editor.pixels() != first
        editor.press("Escape")
        editor.mouse.move(*editor.point(0.5, 0.8))
        editor.mouse.up()
        assert editor.pixels() == first
    editor.press("]")
    editor.page.get_by_label("Width, in pixels").fill("30")
    editor.press("Escape", "/", *"brul", "Escape")
    assert editor.pixels() == first
    assert editor.scene() is None
    assert editor.page.locator("#palette button").count() == 3


def test_fields_and_the_slider_let_go_of_clicks_and_keys(editor):
    editor.press("]")
    editor.page.get_by_label("Width, in pixels").fill("24")
    with editor.page.expect_download():
        editor.press("Control+s")
    editor.page.get_by_label("Height, in pixels").fill("16")
    editor.page.click("#objects > :nth-child(2)")
    editor.page.click("#truncation", position={"x": 30, "y": 10})
    truncation = editor.layout().truncation
    editor.press("ArrowDown")
    assert editor.boxes() == [near(0.1, 0.1, 0.6, 0.6), near(0.6, 0.1 + 1 / 32, 0.9, 0.3 + 1 / 32)]
    assert editor.layout().truncation == truncation < 1

    editor.page.dispatch_event("body", "keydown", {"key": "\u044f", "code": "KeyZ", "ctrlKey": True})
    assert editor.boxes()[1] == near(0.6, 0.1, 0.9, 0.3)


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [("a.png", "image/png", "pets cannot paint into one"), ("a.pdf", "application/pdf", "is neither")],
)
def test_a_file_of_another_kind_is_named_for_what_it_is(editor, name, kind, cause):
    editor.open({"name": name, "mimeType": kind, "buffer": b"\x89\xff"})
    assert cause in editor.page.text_content("#notice:visible")
    assert not editor.page.is_visible("[data-command=eraseTool]")
