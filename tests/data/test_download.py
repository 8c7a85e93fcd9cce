"""Downloads, from a server on this computer only."""

import gzip
import io
import random
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from boxpaint import BoxpaintError
from boxpaint.cli.download import download
from boxpaint.data import download as downloading
from boxpaint.data.download import Part, Source

PAYLOAD = random.Random(0).randbytes(200_000)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(405)

    def do_GET(self):
        content = self.server.files[self.path]
        if compresses := "gzip" in self.headers.get("Accept-Encoding", ""):
            content = gzip.compress(content, mtime=0)
        asked = self.server.takes_ranges and self.headers["Range"]
        first, last = map(int, asked.removeprefix("bytes=").split("-")) if asked else (0, len(content) - 1)
        body = content[first : last + 1]
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(len(body)))
        if compresses:
            self.send_header("Content-Encoding", "gzip")
        if asked:
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(content)}")
            self.send_header("Accept-Ranges", "bytes")
            self.send_header("ETag", '"1"')
        self.end_headers()
        if self.server.breaks_at in range(first + 1, last):
            self.wfile.write(body[: self.server.breaks_at - first])
            self.server.hang_up.wait(0.5)  # the other connections finish meanwhile
        else:
            self.server.sent += len(body)
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves `server.files` as the only dataset there is, "pets"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.takes_ranges, server.breaks_at, server.sent, server.hang_up = True, -1, 0, threading.Event()
        server.files = {"/pets.zip": archive({"set/1.bin": PAYLOAD, "code.py": b""})}
        server.address = f"http://127.0.0.1:{server.server_port}"
        offer(monkeypatch, Part(f"{server.address}/pets.zip", into="images", take=("set/",)))
        monkeypatch.setattr(downloading, "_RETRIES", 0)
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def offer(monkeypatch, *parts):
    monkeypatch.setattr(downloading, "SOURCES", {"pets": Source("Pets.", parts)})


def archive(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as opened:
        for name, data in files.items():
            opened.writestr(name, data)
    return content.getvalue()


def visible(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.glob("[!.]*/*/*")}


def test_a_broken_download_goes_on_where_it_stopped(server, tmp_path):
    server.breaks_at = 190_000
    with pytest.raises(BoxpaintError, match=r"pets\.zip: could not be downloaded.*again"):
        download("pets", tmp_path)
    server.breaks_at, server.sent = -1, 0
    download("pets", tmp_path)
    assert visible(tmp_path) == {"images/set/1.bin": PAYLOAD}
    assert server.sent < len(PAYLOAD) / 4
    server.sent = 0
    download("pets", tmp_path)
    assert server.sent == 0


def test_a_plain_file_from_a_server_without_ranges(server, tmp_path, monkeypatch):
    server.takes_ranges, server.files["/names.txt"] = False, b"cat"
    offer(monkeypatch, Part(f"{server.address}/names.txt"))
    download("pets", tmp_path)
    assert (tmp_path / "names.txt").read_bytes() == b"cat"


def test_nothing_is_unpacked_outside_the_target(server, tmp_path):
    server.files["/pets.zip"] = archive({"set/1.bin": b"", "set/../../../escaped": b""})
    with pytest.raises(BoxpaintError, match="would land outside"):
        download("pets", tmp_path / "out")
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == ["pets.zip"]


def test_a_damaged_archive_is_not_kept(server, tmp_path):
    server.files["/pets.zip"] = b"<html>Moved</html>"
    with pytest.raises(BoxpaintError, match="arrived damaged"):
        download("pets", tmp_path)
    assert not list(tmp_path.rglob("*.zip"))


def test_a_wrong_name_or_a_used_folder_is_refused(server, tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(BoxpaintError, match="Nearest names: 'pets'"):
        download("pet", tmp_path)
    with pytest.raises(BoxpaintError, match="not an empty folder"):
        download("pets", tmp_path)
