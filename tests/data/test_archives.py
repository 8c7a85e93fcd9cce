import zipfile

import pytest
from formats.exports import SCENE, contents, export

from boxpaint import BoxpaintError, read_dataset
from boxpaint.data import archives


@pytest.fixture
def pack(tmp_path, monkeypatch):
    monkeypatch.setenv("BOXPAINT_CACHE", str(tmp_path / "cache"))

    def packed(scene=SCENE, member="{}".format, pattern="**/*.*"):
        export("YOLO", tmp_path / "set", scene)
        with zipfile.ZipFile(tmp_path / "pets.zip", "w") as archive:
            for file in sorted((tmp_path / "set").glob(pattern)):
                archive.writestr(member(file.relative_to(tmp_path / "set").as_posix()), file.read_bytes())
        return tmp_path / "pets.zip"

    return packed


@pytest.mark.parametrize("member", ["{}".format, "Käse v1/{}".format, lambda name: name.replace("/", "\\")])
def test_a_zip_is_read_from_the_cache_and_follows_its_content(pack, tmp_path, member):
    dataset = read_dataset(file := pack(member=member))
    assert (contents(dataset), dataset.path) == (SCENE, file)
    assert {path.name for path in tmp_path.iterdir()} == {"set", "pets.zip", "cache"}
    picture = dataset.splits["train"].paths[0]
    unpacked_at = picture.stat().st_mtime_ns
    assert picture.is_relative_to(tmp_path / "cache")
    assert read_dataset(file).splits["train"].paths[0].stat().st_mtime_ns == unpacked_at
    picture.unlink()
    assert contents(read_dataset(file)) == SCENE
    assert contents(read_dataset(pack(SCENE | {"3": SCENE["2"]}, member))) == SCENE | {"3": SCENE["2"]}


def test_the_pictures_alone_may_be_a_zip(pack, tmp_path):
    dataset = read_dataset(tmp_path / "set", images=pack(pattern="images/*"))
    assert contents(dataset) == SCENE
    assert dataset.splits["train"].paths[0].is_relative_to(tmp_path / "cache")


def test_a_member_cannot_leave_the_folder(pack, tmp_path):
    with pytest.raises(BoxpaintError, match="outside its folder"):
        read_dataset(pack(member="../{}".format))
    assert not (tmp_path / "cache").exists()


def test_past_the_limit_nothing_is_unpacked(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1_000)
    with pytest.raises(BoxpaintError, match="the limits are 1,000"):
        read_dataset(pack())
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("spoil", [lambda content: content[:-40], lambda c: c.replace(b"0.3", b"0.4", 1)])
def test_a_damaged_zip_is_refused_every_time(pack, spoil):
    file = pack()
    file.write_bytes(spoil(file.read_bytes()))
    for _ in range(2):
        with pytest.raises(BoxpaintError, match=r"pets\.zip: is not a whole zip"):
            read_dataset(file)


def test_a_fault_inside_a_zip_is_not_to_be_corrected_in_the_cache(pack):
    with pytest.raises(BoxpaintError, match=r"(?s)not under.*copy of what .*pets\.zip holds"):
        read_dataset(pack(pattern="labels/*"))
