import asyncio
import base64
import io
import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from starlette.requests import ClientDisconnect

from boxpaint.drawing import distinct_colour, draw_masks
from boxpaint.editor.guard import MAX_BODY_BYTES, MAX_PHOTO_BYTES, Guard
from boxpaint.editor.photos import Photos, UnknownPhotoError
from boxpaint.editor.starts import list_starts, most_objects
from boxpaint.editor.worker import Worker
from boxpaint.inference.model import Model
from boxpaint.layout import Layout

CAT = {"label": "cat", "box": [0.2, 0.2, 0.7, 0.9]}


def ask(address, path, body=None, **headers):
    """The status and the JSON answer. A body that is not bytes is sent as JSON."""
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
    connection = HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        answer = response.status, json.load(response)
    connection.close()
    return answer


def pixels(data_url):
    return Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2]))).tobytes()


@pytest.mark.parametrize("kind", ["raw", "adapted"])
def test_a_painting_is_what_the_model_paints(address, model, kind):
    layout = {"objects": [{"label": model.classes[2], "box": [0.4, 0.1, 1, 0.5]}, CAT], "truncation": 0.7}
    [expected] = model.paint([Layout(**layout)], masks=True)
    status, answer = ask(address, f"/api/paint?masks={kind}", layout)
    assert status == 200
    assert Layout(**answer["layout"]) == expected.layout
    assert pixels(answer["picture"]) == expected.image.tobytes()
    class_colours = [distinct_colour(2), distinct_colour(0)]
    assert pixels(answer["masks"]) == draw_masks(getattr(expected, f"{kind}_masks"), class_colours).tobytes()


def test_a_draft_is_within_a_level_of_the_picture(address, model):
    answer = ask(address, "/api/paint?draft=true&encoding=rgba", {"objects": [CAT]})[1]
    draft = np.frombuffer(base64.b64decode(answer["picture"]), np.uint8).reshape(32, 48, 4)
    [expected] = model.generate([Layout(objects=[CAT])])
    assert np.abs(draft - np.asarray(expected.convert("RGBA"), int)).max() <= 1


def test_twenty_clients_each_get_their_own_pictures(address, model):
    layouts = [{"objects": [CAT] * (seed % 5), "seed": seed} for seed in range(60)]
    with ThreadPoolExecutor(20) as clients:
        answers = list(clients.map(lambda layout: ask(address, "/api/paint", layout)[1], layouts))
    expected = [model.generate([Layout(**layout)])[0].tobytes() for layout in layouts]
    assert [pixels(answer["picture"]) for answer in answers] == expected
    assert len(set(expected)) == len(layouts)


def test_nothing_is_painted_for_a_client_that_has_left():
    async def abandoned():
        return True

    with pytest.raises(ClientDisconnect):
        asyncio.run(Worker().run(pytest.fail, abandoned))


@pytest.mark.parametrize("path", ["/api/paint", "/api/read"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"objects": [CAT | {"label": "cta"}]}, "unknown class 'cta'. Nearest names: 'cat'"),
        ({"objects": [CAT | {"label": "x" * 900_000}]}, "unknown class of 900,000 characters"),
        ({"objects": [CAT | {"box": [10, 10, 50, 50]}]}, "objects[0].box: [10.0, 10.0, 50.0, 50.0] leaves"),
        ({"objects": [CAT | {"box": [0, 0, 1, float("nan")]}]}, "finite"),
        ({"objects": [CAT] * 301}, "has 301 objects, and the editor's limit is 300"),
        ({"objects": [], "path": "model.safetensors"}, "path: Extra inputs"),
        (b'{"objects": [', "JSON"),
    ],
    ids=["class", "long class", "pixels", "nan", "crowd", "extra", "cut short"],
)
def test_a_bad_layout_is_refused_with_its_cause(address, path, body, cause):
    status, answer = ask(address, path, body)
    assert status == 422
    assert cause in answer["detail"]


VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(st.characters(), max_size=4) | st.just(CAT),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["objects", "label", "box", "seed", "truncation", "\ud800"]), inner)
    ),
)


@settings(max_examples=60)
@given(body=VALUES | st.binary(max_size=8), path=st.sampled_from(["/api/paint", "/api/read"]))
def test_no_body_breaks_the_server(address, body, path):
    assert ask(address, path, b"null" if body is None else body)[0] in (200, 400, 422)


def test_a_file_is_read_as_generate_reads_it(address, model):
    decomposed = CAT | {"label": "Cre\u0300me  bru\u0302le\u0301e"}
    status, layouts = ask(
        address, "/api/read", json.dumps([{"objects": [decomposed]}] * 2).encode("utf-8-sig")
    )
    expected = model.paint([Layout(objects=[CAT | {"label": "Crème brûlée"}])] * 2)
    assert status == 200
    assert [Layout(**layout) for layout in layouts] == [picture.layout for picture in expected]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Content_Length": str(MAX_BODY_BYTES + 1)}, 413),
        ({"Transfer_Encoding": "chunked"}, 411),
        ({"Boxpaint_Instance": "earlier"}, 409),
    ],
    ids=str,
)
def test_the_guard(address, headers, status):
    assert ask(address, "/api/model", **headers)[0] == status


@pytest.mark.parametrize(
    ("listening", "host", "allowed"),
    [("0.0.0.0", "192.0.2.1:80", True), ("0.0.0.0", "other.example", False), ("Desk", "desk:80", True)],
)
def test_other_hosts_are_known_by_address_or_by_the_name_given(listening, host, allowed):
    assert Guard(None, listening, "")._is_ours(host) == allowed


@pytest.mark.parametrize("path", ["/../app.py", "/%2e%2e/app.py", "/vendor", "/docs", "/main.js%00"])
def test_only_the_files_of_the_page_are_served(address, path):
    assert ask(address, path)[0] == 404


def test_the_api_describes_itself(address):
    assert set(ask(address, "/api/openapi.json")[1]["paths"]) > {"/api/model", "/api/paint", "/api/inpaint"}


def test_the_start_is_never_empty(model, record):
    unfit = {"empty": Layout(objects=[]), "crowded": Layout(objects=[CAT] * (most_objects(model) + 1))}

    def names(given):
        return [start.name for start in list_starts(model, given, Photos())]

    assert names(unfit | {"one": Layout(objects=[CAT])}) == ["one"]
    assert names(unfit) == ["Example 1", "Example 2"]
    assert names({"sofa": record}) == ["sofa", "Example 1", "Example 2"]
    made_up = list_starts(Model(tiny.generator(1), ["only"], {}), {}, Photos())
    assert {each.label for start in made_up for each in start.layout.objects} == {"only"}


def file_of(picture, kind="PNG"):
    picture.save(content := io.BytesIO(), kind)
    return content.getvalue()


def test_a_bad_upload_is_refused_with_its_cause(address, photo_address, record):
    causes = {
        b"not a picture": "is not a JPEG, PNG",
        file_of(Image.new("RGB", (8, 8)), "EPS"): "is not a JPEG, PNG",
        record.path.read_bytes()[:5000]: "is not a whole picture",
        file_of(Image.new("1", (5001, 5000))): "has over 25,000,000 pixels",
    }
    for content, cause in causes.items():
        status, answer = ask(photo_address, "/api/photos", content)
        assert (status, answer["detail"][: len(cause)]) == (422, cause)
    assert ask(photo_address, "/api/photos", b"", Content_Length=str(MAX_PHOTO_BYTES + 1))[0] == 413
    assert "cannot paint into" in ask(address, "/api/photos", record.path.read_bytes())[1]["detail"]


@pytest.mark.parametrize("path", ["/api/inpaint", "/api/thumbnail", "/api/picture", "/api/dataset"])
def test_a_path_names_no_photograph(photo_address, record, path):
    assert ask(photo_address, path, {"photo": str(record.path), "layout": {"objects": []}})[0] == 404


def test_the_photographs_used_longest_ago_make_way(monkeypatch, record):
    monkeypatch.setattr("boxpaint.editor.photos._MOST_HELD_PIXELS", 2**19)  # room for two small ones
    photos = Photos()
    assert photos[offered := photos.offer(record).id].size == record.size
    first, second = (photos.receive(file_of(Image.new("L", (side, 9)))).id for side in (1, 2))
    assert photos[first].size == (1, 9)
    assert photos[offered].size == record.size  # read again from its file
    with pytest.raises(UnknownPhotoError):
        photos[second]


def test_a_busy_port_is_a_message(cli, model_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, _, error = cli("edit", model_file, "--port", port)
    assert code == 2
    assert f"port {port} is in use" in error


def test_layouts_of_other_classes_are_a_message(cli, model_file, scenes):
    code, _, error = cli("edit", model_file, "--layouts", scenes, "--port", 0)
    assert code == 2
    assert f"{scenes}: layout 0: unknown class" in error


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_serves_a_dataset_until_interrupted(tiny_run, scenes):
    command = [sys.executable, "-m", "boxpaint", "edit", tiny_run.folder, "--layouts", scenes, "--port", "0"]
    # A shell leaves SIGINT ignored in its background jobs, and a child would inherit that.
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restore) as editor:
        try:
            [address] = [word for word in editor.stderr.readline().split() if word.startswith("http://127.")]
            described = ask(address, "/api/model")[1]
        finally:
            editor.send_signal(signal.SIGINT)
        assert editor.stderr.read() == ""
    assert editor.returncode == 0
    assert described["name"] == "run"
    assert [start["name"] for start in described["starts"]] == [f"{number:04}" for number in range(24)]
