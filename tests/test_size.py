import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxpaint import BoxpaintError
from boxpaint.size import parse_size

sides = st.integers(32, 1024)


@given(sides, sides, st.sampled_from(["x", "X", " x ", "\u00d7"]))
def test_every_spelling_gives_width_then_height(width, height, times):
    assert parse_size(f"{width}{times}{height}") == parse_size((width, height)) == (width, height)
    assert parse_size(width) == parse_size(str(width)) == (width, width)


@given(st.text("0123456789x -.,", max_size=12))
def test_any_text_is_a_usable_size_or_a_message(text):
    try:
        size = parse_size(text)
    except BoxpaintError as error:
        assert "size" in str(error)
    else:
        assert parse_size(str(size)) == size
        assert 32 <= min(size) <= max(size) <= 1024


@pytest.mark.parametrize("size", [0, -64, 31, "64x", (64, 64, 3), 64.5, "1025x64"])
def test_bad_sizes_are_refused(size):
    with pytest.raises(BoxpaintError):
        parse_size(size)
