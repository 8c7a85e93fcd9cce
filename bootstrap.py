"""Make `.venv`, install Boxpaint in it, and run the tests or a Boxpaint command.

python3 bootstrap.py demo
python3 bootstrap.py test [pytest arguments]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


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
        subprocess.run(
            [PROGRAMS / "python", "-m", "pip", "install", "-qe", f".{extras}"], cwd=ROOT, check=True
        )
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
        command = [str(PROGRAMS / "pytest"), *arguments[1:]]
    else:
        install("")
        command = [str(PROGRAMS / "boxpaint"), *arguments]
    if os.name == "nt":  # where exec would hand the prompt back at once
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
