import threading

import pytest
import tiny

from boxpaint.editor.app import create_app
from boxpaint.editor.server import address_of, create_server, listen
from boxpaint.inference.model import Model, load
from boxpaint.layout import Layout, Object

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
def address(model):
    """Of an editor that is running."""
    with listen("127.0.0.1", 0) as listener:
        server = create_server(create_app(model, "pets", {}, "127.0.0.1"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield address_of(listener)
        server.should_exit = True
        thread.join()
