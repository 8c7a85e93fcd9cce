import numpy as np
import pytest

from boxpaint import Layout, Object
from boxpaint.drawing import contact_sheet, distinct_colour, draw_layout, draw_masks, legend_of


def drawn(label):
    return draw_layout(
        Layout(objects=[Object(label=label, box=(0.1, 0.1, 0.9, 0.9))]), [label], (64, 64)
    ).tobytes()


@pytest.mark.parametrize(("one", "other"), [("é", "ë"), ("кот", "кит"), ("δ", "θ")])
def test_names_beyond_ascii_have_their_own_letters(one, other):
    assert drawn(one) != drawn(other)


def test_names_that_would_hide_objects_go_to_a_legend():
    boxes = [(x / 10, y / 10, x / 10 + 0.1, y / 10 + 0.1) for x in range(3, 6) for y in range(3, 6)]
    crowd = Layout(objects=[Object(label="platelet", box=box) for box in boxes])
    tile = draw_layout(crowd, ["platelet"], (192, 192))
    is_colour = (np.asarray(tile) == distinct_colour(0)).all(2)
    assert is_colour[58:114, 58:114].mean() < 0.15  # outlines alone
    assert legend_of([tile]) == {"platelet": distinct_colour(0)}
    assert (np.asarray(contact_sheet([[tile]]))[200:] == distinct_colour(0)).all(2).any()


def test_masks_are_black_where_no_object_is():
    masks = np.zeros((2, 1, 3), np.float32)
    masks[0, 0, 0] = masks[1, 0, 1] = 1
    first, second, neither = map(tuple, np.asarray(draw_masks(masks))[0])
    assert (first != second, neither) == (True, (0, 0, 0))
    assert not np.asarray(draw_masks(masks[:0])).any()
