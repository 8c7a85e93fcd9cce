"""The editor's page in a browser, handled as a person would handle it."""

import base64
import io
import json
import time

import pytest
from PIL import Image

from boxpaint.layout import Layout

_STORED_SCENE = """() => {
  const key = Object.keys(localStorage).find((each) => each.startsWith("boxpaint-work-"));
  return key ? JSON.parse(localStorage[key]).scene : null;
}"""
_PIXELS = """async (image) => {
  await image.decode?.();
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [image.naturalWidth ?? image.width, image.naturalHeight ?? image.height];
  canvas.getContext("2d").drawImage(image, 0, 0);
  return canvas.toDataURL();
}"""


def near(*box):
    return pytest.approx(box, abs=0.01)


class EditorPage:
    """Places are in fractions of the picture."""

    def __init__(self, page):
        self.page, self.mouse = page, page.mouse

    def settle(self):
        self.page.wait_for_selector("#frame[aria-busy=false]", state="attached")

    def reload(self):
        self.page.reload()
        self.settle()

    def frame(self):
        return self.page.locator("#frame").bounding_box()

    def point(self, x, y):
        frame = self.frame()
        return frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]

    def hold_and_move(self, start, end, steps=3):
        # Konva finds handles in its last drawing, and a person too has to see one before aiming at it.
        self.page.evaluate("new Promise(requestAnimationFrame)")
        self.mouse.move(*self.point(*start))
        self.mouse.down()
        self.mouse.move(*self.point(*end), steps=steps)

    def drag(self, start, end):
        self.hold_and_move(start, end)
        self.mouse.up()

    def touch(self, *moments):
        """Each moment is a list of fingers, in pixels of the window. They are 8 ms apart, as in a flick."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        screen, now = self.page.context.new_cdp_session(self.page), time.time()
        for step, fingers in enumerate([*moments, []]):
            kind = "touchEnd" if not fingers else "touchMove" if step else "touchStart"
            points = [{"x": x, "y": y, "id": at} for at, (x, y) in enumerate(fingers)]
            event = {"type": kind, "touchPoints": points, "timestamp": now + 0.008 * step}
            screen.send("Input.dispatchTouchEvent", event)
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def swipe(self, *places):
        self.touch(*([self.point(*place)] for place in places))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, command):
        self.page.click(f"[data-command={command}]")

    def scene(self):
        """What a reload would bring back; None before the first change."""
        return self.page.evaluate(_STORED_SCENE)

    def layout(self):
        """What is painted: the scene without its photograph and its real objects."""
        scene = {key: value for key, value in self.scene().items() if key != "photo"}
        return Layout(**scene | {"objects": [each for each in scene["objects"] if "seed" in each]})

    def boxes(self):
        return [tuple(each["box"]) for each in self.scene()["objects"]]

    def pixels(self, image="#picture"):
        self.settle()
        url = self.page.locator(image).evaluate(_PIXELS)
        return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB").tobytes()

    def save(self, command, folder):
        with self.page.expect_download() as download:
            self.click(command)
        download.value.save_as(file := folder / download.value.suggested_filename)
        return file

    def open(self, *files):
        """Returns once the page has dealt with them."""
        self.page.set_input_files("#file", files)
        self.page.wait_for_function("() => !document.querySelector('#file').value")

    def open_layouts(self, layouts):
        self.open(
            {"name": "mine.json", "mimeType": "application/json", "buffer": json.dumps(layouts).encode()}
        )
