"""Make `.venv`, install Boxpaint in it, and run the tests or a Boxpaint command.

python3 bootstrap.py demo
python3 bootstrap.py test [pytest arguments]

UV_TORCH_BACKEND chooses PyTorch's build, such as cpu or cu126. By default it is the one for this machine.
"""

import hashlib
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def run(module: str, *arguments: str, **options) -> subprocess.CompletedProcess:
    return subprocess.run([PROGRAMS / "python", "-m", module, *arguments], cwd=ROOT, check=True, **options)


def prefers_uv() -> bool:
    """uv does not read pip's settings, so a machine where they name a mirror is left to pip."""
    if "UV_TORCH_BACKEND" in os.environ:
        return True
    settings = run("pip", "config", "list", capture_output=True).stdout
    return not re.search(rb"\.(index-url|no-index|find-links)=", settings)


def install_with_uv(project: str) -> bool:
    """PyPI has one PyTorch a system: with gigabytes of CUDA on Linux, and with none on Windows.

    uv looks at the GPU's driver, and takes the build that suits it from PyTorch's own index.
    """
    backend = os.environ.get("UV_TORCH_BACKEND", "auto")
    try:
        run("pip", "install", "-q", "uv>=0.9")
        run("uv", "pip", "install", f"--python={ENVIRONMENT}", f"--torch-backend={backend}", "-e", project)
    except subprocess.CalledProcessError:
        if "UV_TORCH_BACKEND" in os.environ:  # another build is not what was asked for
            raise
        print("uv could not install it. Trying pip, with PyPI's build of PyTorch.", flush=True)
        return False
    return True


def install(extras: str) -> None:
    """Install once for each version of pyproject.toml."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{digest[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT}. PyTorch is large, so the first time takes minutes.", flush=True)
    try:
        if not any(PROGRAMS.glob("pip*")):
            venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        if not (prefers_uv() and install_with_uv(f".{extras}")):
            run("pip", "install", "-qe", f".{extras}")
    except subprocess.CalledProcessError:
        sys.exit("The installation failed, for the reason above.")
    stamp.touch()


def main(arguments: list) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Boxpaint needs Python 3.11 or newer.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == "test":
        install("[dev]")
        os.chdir(ROOT)
        command = [str(PROGRAMS / "pytest"), *(arguments[1:] or ["--numprocesses=auto", "--maxprocesses=4"])]
    else:
        install("")
        command = [str(PROGRAMS / "boxpaint"), *arguments]
    if os.name == "nt":  # where exec would hand the prompt back at once
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
