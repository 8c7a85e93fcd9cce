import subprocess
import sys

import pytest
from formats.exports import export

from boxpaint import read_dataset


def test_a_split_is_a_sequence_of_records_over_columns(tmp_path):
    export("COCO", tmp_path)
    split = read_dataset(tmp_path).splits["train"]
    assert (split.offsets.tolist(), split.labels.tolist()) == ([0, 2, 3, 3], [0, 1, 1])
    assert split[0].layout.objects[0].box == tuple(split.boxes[0]) == (0.1, 0.1, 0.5, 0.5)
    assert [record.path for record in split[1:]] == split.paths[1:]
    assert split[-1] == split[2]
    with pytest.raises(IndexError):
        split[3]


def test_reading_data_does_not_wait_for_torch():
    code = "import sys, boxpaint.data.report, boxpaint.formats.writers; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
