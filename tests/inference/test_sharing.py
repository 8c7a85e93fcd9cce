"""A model's card, `boxpaint info`, and models on the hub."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

import pytest
import tiny
from huggingface_hub import constants

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.data.demo_scenes import write_demo_scenes
from boxpaint.data.holdout import picture_digests, with_validation


def test_info_gives_the_steps_data_scores_and_version(scenes, tiny_run, cli):
    split = with_validation(boxpaint.read_dataset(scenes)).splits["train"]
    code, text, _ = cli("info", tiny_run.folder)
    assert code == 0
    for fact in "6, in batches of 3", f"{scenes.name} (COCO), {len(split)} pictures", version("boxpaint"):
        assert fact in text
    card = json.loads(cli("info", tiny_run.model_path, "--json")[1])["card"]
    assert (card["steps"], card["curriculum"], card["data"]["boxes"]) == (6, "objblur", len(split.boxes))
    assert boxpaint.load(tiny_run).to_bytes() == tiny_run.model_path.read_bytes()


def test_a_model_without_a_card_keeps_its_bytes(cli):
    file = Path(__file__).parents[1] / "stored/version-2/run/model.safetensors"
    assert boxpaint.load(file).to_bytes() == file.read_bytes()
    assert "not recorded" in cli("info", file)[1]


def test_a_fine_tuned_model_knows_its_source_and_names_no_folder(tiny_run, tmp_path):
    home = tmp_path / "a-users-name"
    write_demo_scenes(home / "photos", count=4, seed=5)
    source = shutil.copy(tiny_run.model_path, home / "source.safetensors")
    options = tiny.training(validation__network=str(home / "network"))
    run = boxpaint.train(home / "photos", home / "run", steps=1, from_model=source, **options)
    assert b"a-users-name" not in run.model_path.read_bytes()
    card, own = boxpaint.load(run).card, boxpaint.read_dataset(home / "photos").splits["train"]
    assert card.from_model == hashlib.sha256(source.read_bytes()).hexdigest()
    assert card.trained_on == sorted({*boxpaint.load(source).card.trained_on, *picture_digests(own)})


@pytest.fixture
def hub(tiny_run, tmp_path, monkeypatch):
    """The hub's own client, pointed at a server on loopback. Yields its files, which a test may change."""
    files = {"/ann/cells/resolve/main/model.safetensors": tiny_run.model_path.read_bytes()}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = files.get(self.path, b"")
            self.send_response(200 if content else 404)
            if not content:
                has_repo, has_revision = self.path.startswith("/ann/cells/"), "/main/" in self.path
                missing = "Repo" if not has_repo else "Entry" if has_revision else "Revision"
                self.send_header("X-Error-Code", f"{missing}NotFound")
            for name in "X-Repo-Commit", "ETag":
                self.send_header(name, hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield files
        server.shutdown()


def test_a_model_on_the_hub_is_kept_up_to_date_and_opens_offline(hub, tiny_run, cli, monkeypatch):
    assert boxpaint.load("hf://ann/cells").to_bytes() == tiny_run.model_path.read_bytes()
    newer = boxpaint.Model(tiny.generator(), list("xyz"), {}).to_bytes()
    hub["/ann/cells/resolve/v1/small/best.safetensors"] = tiny_run.model_path.read_bytes()
    hub["/ann/cells/resolve/main/model.safetensors"] = newer
    assert boxpaint.load("hf://ann/cells@v1/small/best.safetensors").card.steps == 6
    assert "x, y, z" in cli("info", "hf://ann/cells")[1]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert boxpaint.load("hf://ann/cells").classes == list("xyz")
    with pytest.raises(BoxpaintError, match="hf://ann/other: is not in the cache"):
        boxpaint.load("hf://ann/other")


@pytest.mark.parametrize("timeout", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_a_timeout_of_decades_as_mirrors_advise_still_downloads(hub, timeout, monkeypatch):
    monkeypatch.setattr(constants, timeout, 1_500_000_000)
    assert boxpaint.load("hf://ann/cells").card.steps == 6


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("hf://ann", "is not an address"),
        ("hf://ann/two words", "is not an address"),
        ("hf://ann/dogs", "no such model, or it is private"),
        ("hf://ann/cells@v9", "no branch, tag or commit 'v9'"),
        ("hf://ann/cells/best.safetensors", "has no best.safetensors"),
    ],
)
def test_a_wrong_address_is_explained(hub, address, message):
    with pytest.raises(BoxpaintError, match=f"{address}: .*{message}"):
        boxpaint.load(address)
