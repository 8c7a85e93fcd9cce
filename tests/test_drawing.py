import numpy as np
import pytest

from boxpaint import Layout, Object
from boxpaint.drawing import draw_layout, draw_masks


def drawn(label):
    return draw_layout(
        Layout(objects=[Object(label=label, box=(0.1, 0.1, 0.9, 0.9))]), [label], (64, 64)
    ).tobytes()


@pytest.mark.parametrize(("one", "other"), [("é", "ë"), ("кот", "кит"), ("δ", "θ")])
def test_names_beyond_ascii_have_their_own_letters(one, other):
    assert drawn(one) != drawn(other)


def test_masks_are_black_where_no_object_is():
    masks = np.zeros((2, 1, 3), np.float32)
    masks[0, 0, 0] = masks[1, 0, 1] = 1
    first, second, neither = map(tuple, np.asarray(draw_masks(masks))[0])
    assert (first != second, neither) == (True, (0, 0, 0))
    assert not np.asarray(draw_masks(masks[:0])).any()
