import pytest
from formats.exports import contents, export, noted

from boxpaint import BoxpaintError, read_dataset

NAMES = ["Cat", "cat", "dog", "eel, electric"]  # numbered from 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    export("YOLO", folder, {str(at): [(name, (0, 0, 9, 9))] for at, name in enumerate(NAMES)})
    return folder


@pytest.mark.parametrize(
    ("choice", "labels", "ids"),
    [
        ({"keep": ["dog, cat"]}, [None, "cat", "dog", None], {"cat": 1, "dog": 2}),
        ({"drop": ["eel, electric", "Cat"]}, [None, "cat", "dog", None], {"cat": 1, "dog": 2}),
        ({"rename": ["Cat=cat"], "keep": "cat"}, ["cat", "cat", None, None], {"cat": 1}),
        ({"rename": ["dog,cat=pet"], "keep": ["pet"]}, [None, "pet", "pet", None], {"pet": 1}),
        (
            {"rename": {"cat": "dog", "dog": "cat"}, "keep": "cat,dog"},
            [None, "dog", "cat", None],
            {"dog": 1, "cat": 2},
        ),
    ],
)
def test_classes_are_kept_dropped_renamed_and_merged(folder, choice, labels, ids):
    dataset = read_dataset(folder, **choice)
    assert [objects[0][0] if objects else None for objects in contents(dataset).values()] == labels
    assert (dataset.class_ids, noted(dataset, "not chosen")) == (ids, 2)
    assert {name: dataset.yolo_names.index(name) for name in ids} == ids


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"drop": "dgo"}, "--drop: unknown class 'dgo'. Nearest names: 'dog'"),
        ({"rename": ["dog"]}, "OLD=NEW"),
        ({"rename": ["dog=a", "dog=b"]}, "two new names"),
        ({"rename": ["dog="]}, "no name"),
        ({"keep": "dog", "drop": "dog"}, "leave no boxes"),
    ],
)
def test_a_choice_that_cannot_be_meant_is_refused(folder, choice, cause):
    with pytest.raises(BoxpaintError, match=cause):
        read_dataset(folder, **choice)
