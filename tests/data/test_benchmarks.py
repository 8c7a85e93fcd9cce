import pytest
from formats.exports import as_sg2im, coco_document, contents, export, genome_objects, picture, pictures, put

from boxpaint import BoxpaintError, read_dataset
from boxpaint.data.benchmarks import Published, coco_stuff, visual_genome

CAT, SKY = ("cat", (0, 0, 13, 5)), ("sky", (0, 0, 80, 9))  # 13 x 5 is just over 2% of 80 x 40


@pytest.fixture
def coco(tmp_path):
    things = {
        "1": [CAT] * 2,
        "2": [CAT] * 7,
        "3": [CAT] * 8,
        "4": [CAT, ("cat", (0, 0, 8, 8))],
        "5": [CAT] * 2,
    }
    document = coco_document(things)
    document["annotations"][-1]["iscrowd"] = 1
    stuff = coco_document(
        {stem: [SKY, ("other", (0, 9, 80, 40))] for stem in things}, {"sky": 92, "other": 183}
    )
    for split in ("train", "val"):
        pictures(tmp_path / f"{split}2017", things)
        put(tmp_path / f"annotations/instances_{split}2017.json", document)
        put(tmp_path / f"annotations/stuff_{split}2017.json", stuff)
    return tmp_path


def test_coco_stuff_at_the_edge_of_each_rule(coco):
    dataset = read_dataset(coco, benchmark="coco-stuff")
    assert contents(dataset, "val") == {"1": [CAT, CAT, SKY], "2": [CAT] * 7 + [SKY]}
    assert dataset.class_ids == {"cat": 1, "sky": 92}
    assert "a part of the data; the whole gives 3,097" in dataset.summary()
    assert list(read_dataset(coco / "annotations/stuff_val2017.json", benchmark="coco-stuff").splits) == [
        "val"
    ]


def test_the_25k_variant_trains_on_the_challenges_list(coco):
    with pytest.raises(BoxpaintError, match=r"needs deprecated-challenge2017/train-ids\.txt"):
        read_dataset(coco, benchmark="coco-stuff-25k")
    put(coco / "annotations/deprecated-challenge2017/train-ids.txt", "000000000002\n3\n")
    dataset = read_dataset(coco, benchmark="coco-stuff-25k")
    assert (list(contents(dataset, "train")), list(contents(dataset, "val"))) == (["2"], ["1", "2"])


def test_full_data_is_compared_with_the_published_counts(coco, monkeypatch):
    monkeypatch.setitem(coco_stuff.FULL_SIZES, "val", 5)
    assert "val: 2 pictures, which DIFFERS" in read_dataset(coco, benchmark="coco-stuff").summary()
    assert "agrees" in Published(3_097).compare(3_097, True)
    assert "DIFFERS" in Published(3_097).compare(3_096, True)
    assert "agrees" in Published(74_000, is_rounded=True).compare(74_121, True)


def test_a_benchmark_names_what_it_lacks(coco):
    (coco / "annotations/stuff_val2017.json").unlink()
    for name, cause in {
        "coco-stuff": r"needs stuff_val2017\.json",
        "visual-genome": r"needs objects\.json",
        "cocostuff": "Nearest names: 'coco-stuff'",
    }.items():
        with pytest.raises(BoxpaintError, match=cause):
            read_dataset(coco, benchmark=name)


def test_visual_genome_at_the_edge_of_each_rule(tmp_path, monkeypatch):
    tree, trees = ("tree", (0, 0, 32, 32)), ("trees", (0, 0, 32, 32))
    cases = {  # id: objects, the predicates between its first two, the picture's height
        1: ([tree, trees, tree, ("yak", (0, 0, 50, 50))], ["Atop "], 200),
        2: ([tree] * 30, ["on"] * 30, 200),
        3: ([tree] * 31, ["on"], 200),
        4: ([tree, tree, ("tree", (0, 0, 31, 99))], ["on"], 200),
        5: ([tree] * 3, ["on"], 199),
        6: ([tree] * 3, ["eats"], 200),
        7: ([tree] * 3, ["on"] * 31, 200),
        8: ([tree] * 3, ["on"], 200),
        9: ([tree] * 3, ["ON"], 200),  # outside training, the release leaves predicates as written
    }
    scenes = []
    for n, (_, predicates, height) in cases.items():
        picture(tmp_path / f"images/VG_100K/{n}.jpg", (300, height))
        ends = {"subject": {"object_id": 100 * n}, "object": {"object_id": 100 * n + 1}}
        scenes.append({"image_id": n, "relationships": [ends | {"predicate": each} for each in predicates]})
    put(tmp_path / "relationships.json", scenes)
    put(tmp_path / "objects.json", genome_objects({n: case[0] for n, case in cases.items()}))
    put(
        tmp_path / "image_data.json",
        [{"image_id": n, "width": 300, "height": c[2]} for n, c in cases.items()],
    )
    put(tmp_path / "vg_splits.json", {"train": [1, 2, 3, 4, 5, 6, 7], "val": [8, 9], "test": []})
    put(tmp_path / "object_alias.txt", "tree,trees\n")
    put(tmp_path / "relationship_alias.txt", "on,atop\n")
    monkeypatch.setattr(visual_genome, "RAREST_CLASS", 2)
    monkeypatch.setattr(visual_genome, "RAREST_PREDICATE", 2)
    dataset = read_dataset(tmp_path, benchmark="visual-genome")
    assert contents(dataset, "train") == {"1": [tree] * 3, "2": [tree] * 10}
    assert (list(contents(dataset, "val")), dataset.class_ids) == (["8"], {"tree": 1})


def test_sg2im_files_serve_the_benchmark_which_draws_ten_objects(tmp_path):
    scene = {"1": [("cat", (0, 0, width, 9)) for width in range(10, 30)]}
    export("sg2im", tmp_path, scene)
    pictures(tmp_path / "images", ["2"])
    as_sg2im(tmp_path, {"2": [CAT]}, "val")
    assert contents(read_dataset(tmp_path / "vocab.json")) == scene | {"2": [CAT]}
    dataset = read_dataset(tmp_path, benchmark="visual-genome")
    train = dataset.splits["train"]
    assert (dataset.class_ids, len(train.boxes), len(train[0].layout.objects)) == ({"cat": 1}, 20, 10)
    assert (
        train.shown(0, seed=1).tolist() == train.shown(0, seed=1).tolist() != train.shown(0, seed=2).tolist()
    )
