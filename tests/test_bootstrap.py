"""Which installer bootstrap.py turns to. Nothing is installed here."""

import runpy
import subprocess
from contextlib import nullcontext
from pathlib import Path
from shutil import copy

import pytest

ROOT = Path(__file__).parents[1]
PIP, GET_UV = "pip install -qe .", "pip install -q uv"


@pytest.mark.parametrize(
    ("pip_settings", "backend", "failing", "expected"),
    [
        (b"global.timeout='9'", None, (), [GET_UV, "--torch-backend=auto"]),
        (b"global.extra-index-url='x'", None, (), [GET_UV, "--torch-backend=auto"]),
        (b"", None, ("uv",), [GET_UV, "--torch-backend=auto", PIP]),
        (b"global.index-url='x'", None, (), [PIP]),
        (b":env:.find-links='x'", None, (), [PIP]),
        (b"global.index-url='x'", "cu126", (), [GET_UV, "--torch-backend=cu126"]),
        (b"", "cu126", ("uv",), [GET_UV, "--torch-backend=cu126"]),
    ],
)
def test_uv_chooses_pytorch_unless_it_cannot(pip_settings, backend, failing, expected, tmp_path, monkeypatch):
    commands = []

    def run(command, **_):
        if "install" in command:
            commands.append(" ".join(command[2:]))
        if command[2] in failing:
            raise subprocess.CalledProcessError(1, command)
        return subprocess.CompletedProcess(command, 0, pip_settings)

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr("venv.create", lambda folder, **_: folder.mkdir())
    monkeypatch.delenv("UV_TORCH_BACKEND", raising=False)
    if backend:
        monkeypatch.setenv("UV_TORCH_BACKEND", backend)
    copy(ROOT / "pyproject.toml", tmp_path)
    install = runpy.run_path(str(copy(ROOT / "bootstrap.py", tmp_path)))["install"]
    gives_up = bool(backend and failing)
    with pytest.raises(SystemExit) if gives_up else nullcontext():
        install("")
    assert all(part in command for part, command in zip(expected, commands, strict=True))
    assert any(tmp_path.glob(".venv/installed-*")) != gives_up
