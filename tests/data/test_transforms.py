import numpy as np
import pytest
from PIL import Image

from boxpaint.data.transforms import Transform


@pytest.mark.parametrize("size", [None, (160, 120)])
@pytest.mark.parametrize("crop", [(0, 0, 1, 1), (0.25, 0, 0.75, 0.5)])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_box_stays_on_its_object(size, crop, mirror):
    picture = Image.new("RGB", (80, 40))
    picture.paste("white", (8, 4, 32, 16))
    transform = Transform(size, crop, mirror)
    moved, (box,) = transform.picture(picture), transform.boxes(np.array([[0.1, 0.1, 0.4, 0.4]]))
    assert moved.point(lambda level: level > 127).getbbox() == pytest.approx(box * (moved.size * 2))
    np.testing.assert_array_equal(transform.pixels(np.asarray(picture)), moved)
