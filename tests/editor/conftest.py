import threading
from contextlib import contextmanager

import numpy as np
import pytest
import tiny
import torch
from editor_page import EditorPage
from PIL import Image

from boxpaint.editor.app import create_app
from boxpaint.editor.server import address_of, create_server, listen
from boxpaint.formats.records import Record
from boxpaint.inference.model import Model, load
from boxpaint.layout import Layout, Object
from boxpaint.models.patch.generator import PatchSettings

CLASSES = ["cat", "Crème brûlée", "<img src=x onerror=alert(1)>"]
EXAMPLES = [
    Layout(
        objects=[Object(label="cat", box=(0.1, 0.1, 0.4, 0.4)), Object(label="cat", box=(0.6, 0.1, 0.9, 0.3))]
    ),
    Layout(objects=[Object(label=CLASSES[2], box=(0.2, 0.2, 0.8, 0.8))]),
]


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    """Its pictures are wider than high, so that a mix-up of the axes shows."""
    file = tmp_path_factory.mktemp("editor") / "pets.safetensors"
    Model(tiny.generator(size=(48, 32)), CLASSES, {}, EXAMPLES).save(file)
    return file


@pytest.fixture(scope="session")
def model(model_file):
    return load(model_file, "cpu")


@pytest.fixture(scope="session")
def patch_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("patch") / "pets.safetensors"
    torch.manual_seed(0)
    generator = PatchSettings(size=(96, 64), width=8, background_width=8).build(len(CLASSES))
    Model(generator, CLASSES, {}, EXAMPLES).save(file)
    return file


@pytest.fixture(scope="session")
def patch_model(patch_file):
    return load(patch_file, "cpu")


@pytest.fixture(scope="session")
def record(tmp_path_factory):
    """A photograph of 300 x 200 with two real cats."""
    file = tmp_path_factory.mktemp("photos") / "sofa.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)).save(file)
    return Record(file, EXAMPLES[0], (300, 200))


@pytest.fixture(scope="session")
def serve():
    """Runs an editor for the length of a `with` block, and gives its address."""

    @contextmanager
    def serving(model, name="pets", sources=None, workspace="pets"):
        with listen("127.0.0.1", 0, workspace) as listener:
            server = create_server(create_app(model, name, sources or {}, "127.0.0.1", name + workspace))
            thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            try:
                yield address_of(listener)
            finally:
                server.should_exit = True
                thread.join()

    return serving


@pytest.fixture(scope="session")
def address(serve, model):
    with serve(model) as running:
        yield running


@pytest.fixture(scope="session")
def photo_address(serve, patch_model, record):
    with serve(patch_model, sources={"sofa": record}, workspace="photos") as running:
        yield running


@pytest.fixture
def open_editor(browser, address):
    """No page may raise an error, show an alert or ask another server for anything."""
    contexts, faults = [], []

    def opened(at=address, context=None, **options):
        if context is None:
            context = browser.new_context(**{"viewport": {"width": 1100, "height": 640}} | options)
            contexts.append(context)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        own = (at, "data:", f"blob:{at}")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(at)
        editor = EditorPage(page)
        editor.settle()
        return editor

    yield opened
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def editor(open_editor):
    return open_editor()


@pytest.fixture
def phone(open_editor):
    return open_editor(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
