import pytest
from formats.exports import export, put
from hypothesis import given, settings
from hypothesis import strategies as st

from boxpaint import BoxpaintError, Layout, Object
from boxpaint.formats.layout_file import is_layout_file, read_layouts, write_layouts
from boxpaint.formats.readers import READERS

TEXT = '{"objects": [{"label": "Käse", "box": [0.3, 0.3, 0.6, 0.7], "seed": 7}],\n"seed": 1}'
LAYOUT = Layout(objects=[Object(label="Käse", box=(0.3, 0.3, 0.6, 0.7), seed=7)], seed=1)

seeds, near, far = st.none() | st.integers(0, 2**63 - 1), st.floats(0, 0.4), st.floats(0.5, 1)
names = st.text(st.characters(categories=["Lu", "P"], max_codepoint=0x17F), min_size=1)
objects = st.builds(Object, label=names, box=st.tuples(near, near, far, far), seed=seeds)


@settings(max_examples=30)
@given(st.lists(st.builds(Layout, objects=st.lists(objects, max_size=3), seed=seeds), min_size=1, max_size=3))
def test_layouts_come_back_exactly(tmp_path_factory, layouts):
    file = tmp_path_factory.getbasetemp() / "layouts.json"
    write_layouts(file, layouts)
    assert is_layout_file(file)
    assert read_layouts(file) == layouts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_layout_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.json").write_text(TEXT.replace("\u00e4se", "a\u0308se "), encoding, newline="\r\n")
    assert read_layouts(tmp_path / "a.json") == [LAYOUT]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        (TEXT.replace("7}]", "7},]"), "not valid JSON.*line 1"),
        ("[]", "holds no layout"),
        (TEXT.replace("0.6", "60"), r"objects\[0\]\.box: .*divide pixels"),
        (f"[{TEXT}, {TEXT.replace('box', 'bbox')}]", r"\[1\]\.objects\[0\]\.box"),
        (TEXT.replace('"seed": 1', '"objects": []'), "'objects' is given twice"),
        ("[" * 100_000, "nested"),
    ],
    ids=range(7),
)
def test_a_broken_layout_is_still_a_layout_and_names_its_fault(tmp_path, text, cause):
    assert is_layout_file(put(tmp_path / "a.json", text))
    with pytest.raises(BoxpaintError, match=rf"a\.json: .*{cause}"):
        read_layouts(tmp_path / "a.json")


@pytest.mark.parametrize("name", READERS)
def test_datasets_are_not_layout_files(name, tmp_path):
    assert not is_layout_file(export(name, tmp_path)[0])
    assert not is_layout_file(tmp_path)
