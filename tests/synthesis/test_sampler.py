from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxpaint.data.split import Split
from boxpaint.synthesis.class_plan import ClassPlan
from boxpaint.synthesis.sampler import LayoutSampler


def split_of(pictures):
    """Each picture is a list of (class index, box)."""
    objects = [each for picture in pictures for each in picture]
    return Split(
        files=[f"/data/pictures/{index}.jpg" for index in range(len(pictures))],
        sizes=np.full((len(pictures), 2), 100),
        offsets=np.cumsum([0, *map(len, pictures)]),
        boxes=np.array([box for _, box in objects], float),
        labels=np.array([label for label, _ in objects]),
        classes=["a", "b", "c"],
    )


def samples(pictures, count=200, seed=0, favour_rare=False, **options):
    split = split_of(pictures)
    plan = ClassPlan(split, np.unique(split.labels), count, keeps_real=False) if favour_rare else None
    return list(map(LayoutSampler(split, seed, plan=plan, **options).sample, range(count)))


SPAN = st.lists(st.integers(0, 1000), min_size=2, max_size=2, unique=True).map(sorted)
OBJECT = st.tuples(
    st.integers(0, 2), st.builds(lambda x, y: np.divide([x[0], y[0], x[1], y[1]], 1000), SPAN, SPAN)
)


@given(st.lists(st.lists(OBJECT, max_size=5), min_size=1, max_size=4).filter(any), st.booleans())
def test_samples_hold_only_what_their_origins_hold(pictures, favour_rare):
    for layout, origins, _ in samples(pictures, 8, favour_rare=favour_rare):
        sources = [pictures[int(origin.picture.removesuffix(".jpg"))] for origin in origins]
        available = Counter("abc"[label] for source in sources for label, _ in source)
        assert Counter(each.label for each in layout.objects) <= available
        assert bool(sources[0]) <= len(layout.objects) <= max(map(len, pictures))


def test_a_sample_depends_on_the_seed_and_its_number_alone():
    pictures = [[(0, (0.1, 0.1, 0.3, 0.3)), (1, (0.6, 0.5, 0.9, 0.9))]]
    made = samples(pictures, 20)
    assert LayoutSampler(split_of(pictures), 0).sample(13) == made[13]
    assert len({each.layout.objects[0].box for each in made + samples(pictures, 20, seed=1)}) == 40


@pytest.mark.parametrize("mirror", [True, False])
def test_jitter_is_slight_and_keeps_a_cut_off_object_on_the_frame(mirror):
    made = samples([[(0, (0, 0.4, 0.2, 0.6))]], mirror=mirror)
    assert {each.origins[0].mirrored for each in made} == {False, mirror}
    for layout, [origin], _ in made:
        [box] = [each.box for each in layout.objects]
        assert box == pytest.approx((0.8, 0.4, 1, 0.6) if origin.mirrored else (0, 0.4, 0.2, 0.6), abs=0.041)
        assert box[2] == 1 if origin.mirrored else box[0] == 0


def test_only_layouts_that_share_a_class_are_recombined():
    left, right = (0.05, 0.1, 0.25, 0.3), (0.75, 0.6, 0.95, 0.8)
    pictures = [[(0, left), (0, right)], [(0, left), (1, right)], [(2, left), (2, right)]]
    pairs = {frozenset(origin.picture for origin in each.origins) for each in samples(pictures)}
    assert {pair for pair in pairs if len(pair) == 2} == {frozenset({"0.jpg", "1.jpg"})}


def test_recombining_does_not_pile_boxes_up():
    pictures = [[(0, (0.2, 0.3, 0.7, 0.7))], [(0, (0.3, 0.3, 0.8, 0.7))], [(1, (0, 0, 0.1, 0.1))] * 2]
    assert max(sum(o.label == "a" for o in each.layout.objects) for each in samples(pictures)) == 1


def test_rare_classes_can_be_favoured():
    pictures = [[(0, (0.1, 0.1, 0.3, 0.3))]] * 19 + [[(1, (0.1, 0.1, 0.3, 0.3))]]
    plain, favoured = (
        np.mean([each.layout.objects[0].label == "b" for each in samples(pictures, favour_rare=favour)])
        for favour in (False, True)
    )
    assert (plain, favoured) == pytest.approx((0.05, 0.5), abs=0.08)
