"""Each case is a process of its own, since the settings hold for good."""

import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told")

PROGRAM = """
import resource, sys
from pathlib import Path
from boxpaint.runtime import allocator

def megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20

for name in sys.argv[1:]:
    getattr(allocator, name)()
before = megabytes()
blocks = [b"x" * 2**24 for _ in range(32)]
del blocks
print(megabytes() - before)
"""


@pytest.mark.parametrize(
    ("calls", "kept"),
    [
        ([], 0),
        (["keep_some_freed_memory"], 256),
        (["keep_freed_memory", "keep_some_freed_memory"], 512),
    ],
)
def test_how_much_of_512_freed_megabytes_is_kept(calls, kept):
    printed = subprocess.run([sys.executable, "-c", PROGRAM, *calls], check=True, capture_output=True).stdout
    assert float(printed) == pytest.approx(kept, abs=32)
