"""The editor in a real browser, used as a person would use it."""

import base64
import io
import json

import pytest
from PIL import Image

from boxpaint.layout import Layout


class Editor:
    def __init__(self, page):
        self.page, self.mouse = page, page.mouse

    def settle(self):
        self.page.wait_for_selector("#frame[aria-busy=false]")

    def point(self, x, y):
        frame = self.page.locator("#frame").bounding_box()
        return frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]

    def hold_and_move(self, start, end, steps=3):
        self.mouse.move(*self.point(*start))
        self.mouse.down()
        self.mouse.move(*self.point(*end), steps=steps)

    def drag(self, start, end):
        self.hold_and_move(start, end)
        self.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, command):
        self.page.click(f"[data-command={command}]")

    def layout(self):
        """What a reload would bring back."""
        return Layout(**json.loads(self.page.evaluate("Object.values(sessionStorage)[0]"))["layout"])

    def pixels(self, image="#picture"):
        self.settle()
        url = self.page.locator(image).evaluate("image => image.src ?? image.toDataURL()")
        return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB").tobytes()

    def save(self, command, folder):
        with self.page.expect_download() as download:
            self.click(command)
        download.value.save_as(file := folder / download.value.suggested_filename)
        return file

    def open(self, text):
        with self.page.expect_response("**/api/read"):
            self.page.set_input_files("#file", {"name": "mine.json", "mimeType": "", "buffer": text.encode()})


@pytest.fixture
def open_editor(browser, address):
    """No page may raise an error, show an alert or ask another server for anything."""
    contexts, faults = [], []

    def opened(**options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1100, "height": 640}} | options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
        page.goto(address)
        editor = Editor(page)
        editor.settle()
        return editor

    yield opened
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def editor(open_editor):
    return open_editor()


def near(*box):
    return pytest.approx(box, abs=0.01)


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
    editor.page.reload()
    editor.settle()
    editor.click("redo")
    assert editor.layout() == edited


def test_keyboard_classes_and_fields(editor, model):
    editor.press("]", "Control+d", "l", *"creme", "Enter")
    original, _, copy = editor.layout().objects
    assert (copy.label, copy.seed) == ("Crème brûlée", original.seed)
    editor.press("Shift+ArrowRight", "Alt+ArrowDown")
    assert editor.layout().objects[2].box == near(0.16 + 8 / 48, 0.16, 0.46 + 8 / 48, 0.46 + 1 / 32)
    editor.page.get_by_label("Width, in pixels").fill("24")
    editor.press("Enter")
    assert editor.layout().objects[2].box[2] == pytest.approx(0.16 + 32 / 48, abs=1e-4)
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

    def pick():
        editor.page.wait_for_selector(".stale", state="detached")
        shown = editor.pixels("#variations :nth-child(4) > img")
        editor.page.click("#variations > :nth-child(4)")
        assert editor.pixels() == shown

    editor.page.locator("#truncation").fill("0.5")
    assert editor.layout().truncation == 0.5
    assert changed_by(lambda: editor.press("s")) == [True, False, False]
    assert changed_by(pick) == [True, False, False]
    editor.page.click("#objects > :nth-child(2)")
    assert changed_by(lambda: editor.press("r")) == [False, False, True]
    assert changed_by(pick) == [False, False, True]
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
    editor.open('{"objects": [{"label": "dog", "box": [0, 0, 1, 1]}]}')
    assert "mine.json: layout 0: unknown class 'dog'" in editor.page.text_content("#notice:visible")
    seed = 2**63 - 1  # more digits than a JavaScript number holds
    editor.open(json.dumps({"objects": [{"label": "Crème brûlée", "box": [0, 0, 0.5, 0.5]}], "seed": seed}))
    editor.page.wait_for_selector("#object-count:text-is('1')")
    editor.page.reload()
    editor.settle()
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


def test_the_page_catches_up_once_the_server_is_back(editor, model):
    editor.page.route("**/api/paint?*", lambda route: route.abort())
    editor.press("s")
    assert "not answering" in editor.page.text_content("#notice:visible")
    editor.page.unroute("**/api/paint?*")
    assert editor.pixels() == model.generate([editor.layout()])[0].tobytes()


def test_touch_on_a_phone(open_editor):
    editor = open_editor(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    screen = editor.page.context.new_cdp_session(editor.page)

    def swipe(*places):
        for kind, place in zip(("touchStart", "touchMove", "touchMove"), places, strict=True):
            x, y = editor.point(*place)
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    swipe((0.25, 0.25), (0.25, 0.4), (0.25, 0.55))
    swipe((0.4, 0.7), (0.45, 0.8), (0.5, 0.9))
    swipe((0.7, 0.5), (0.8, 0.7), (0.9, 0.9))
    moved, _, drawn = editor.layout().objects
    assert (moved.box, drawn.box) == (near(0.1, 0.4, 0.5, 0.9), near(0.7, 0.5, 0.9, 0.9))
    editor.page.tap("[data-command=remove]")
    assert len(editor.layout().objects) == 2
    save = editor.page.locator("[data-command=savePicture]").bounding_box()
    assert save["x"] + save["width"] <= 360
