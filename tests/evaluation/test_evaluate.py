"""`boxpaint evaluate` on models and folders, with tiny networks."""

import json
import math
import shutil
import sys
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from PIL import Image

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.data.holdout import choose_held_out
from boxpaint.evaluation import protocols
from boxpaint.evaluation.extractors import Network
from boxpaint.inference.model import Model
from boxpaint.registry import METRICS


def only(evaluation):
    (value,) = evaluation.scores.values()
    return value


@pytest.fixture
def options(networks):
    folders = [f"--network={kind}={networks[kind]}" for kind in ("tv-inception", "dinov2")]
    return [*folders, "--side=tv-inception=75", "--side=dinov2=28", "--device=cpu"]


@pytest.fixture
def short_training(monkeypatch):
    quick = replace(protocols.PROTOCOLS["quick"], classifier=protocols.ClassifierSettings(8, 1))
    monkeypatch.setitem(protocols.PROTOCOLS, "quick", quick)


def test_every_metric_gives_finite_scores_with_their_details(
    cli, tiny_run, dataset, networks, options, short_training, held
):
    detector = f"--detector={networks['detector']}", "--side=detector=32"
    code, out, _ = cli(
        "evaluate", tiny_run.folder, dataset.path, "--metrics=all", "--json", *detector, *options
    )
    result = json.loads(out)
    assert (code, result["notes"]) == (0, [])
    assert [result[key] for key in ("protocol", "layouts", "samples", "seed")] == ["quick", held, 1, 0]
    assert len(result["scores"]) == len(METRICS) + 6  # detection gives six and memorisation two
    for name, value in result["scores"].items():
        assert math.isfinite(value)
        assert name == "mask-entropy" or math.isfinite(result["real"][name])
        assert result["details"][name]["counts"]
        # These networks are not the reference ones, so no score of theirs has a bare name.
        assert (name in ("mask-entropy", "copies", "nearest-training")) == (
            not result["details"][name]["network"]
        )
        assert name == "mask-entropy" or name not in METRICS


def test_the_help_lists_every_metric(cli):
    listed = "".join(cli("evaluate", "--help")[1].split())
    assert all(name in listed for name in METRICS)


def test_a_model_and_the_folder_that_it_painted_score_the_same(cli, evaluate, tiny_run, dataset, tmp_path):
    assert (
        cli("generate", tiny_run.folder, dataset.path, "--out", tmp_path, "--samples=2", "--seed=3")[0] == 0
    )
    asked = {"metrics": ["fid", "kid", "is", "recall", "scene-fid", "diversity", "adherence"], "samples": 2}
    in_memory = evaluate(boxpaint.load(tiny_run), dataset, seed=3, **asked)
    assert evaluate(tmp_path, dataset, **asked).scores == pytest.approx(in_memory.scores, rel=1e-3, abs=1e-7)
    assert evaluate(tiny_run, dataset, seed=4, **asked).scores != pytest.approx(
        in_memory.scores, rel=1e-3, abs=1e-7
    )
    assert in_memory.setup["protocol"] == "quick-modified"


def test_the_real_pictures_themselves_score_perfectly(evaluate, copies, dataset, held):
    result = evaluate(copies, dataset, metrics=["fid", "fd-dinov2", "scene-fid", "precision", "crop-recall"])
    assert list(result.scores.values()) == pytest.approx([0, 0, 1, 0, 1], abs=1e-6)
    assert f"{80 - held} of the folder's 80 pictures are not scored." in result.notes


def test_mixed_sizes_are_resized_one_by_one(evaluate, copies, dataset, tmp_path):
    (squashed := tmp_path / "squashed").mkdir()
    for index, path in enumerate(sorted(copies.iterdir())):
        image = Image.open(path).resize((40 + index, 150 - index))
        path.unlink()
        image.save(copies / f"{path.stem}_0.BMP")
        image.resize((48, 32), Image.Resampling.BILINEAR).save(squashed / f"{path.stem}.png")
    mixed = evaluate(copies, dataset, metrics=["fid"], size="48x32")
    assert only(mixed) == only(evaluate(squashed, dataset, metrics=["fid"])) > 0


def test_pictures_are_painted_once_and_real_features_are_cached_by_content(
    evaluate, tiny_run, dataset, tmp_path, monkeypatch, held
):
    monkeypatch.setenv("BOXPAINT_CACHE", str(tmp_path / "cache"))
    seen, painted = [], []
    run, paint = Network.__call__, Model.paint
    monkeypatch.setattr(Network, "__call__", lambda self, batch: seen.extend(batch) or run(self, batch))
    monkeypatch.setattr(
        Model, "paint", lambda self, each, **k: painted.extend(each) or paint(self, each, **k)
    )

    def pictures_seen(data):
        seen.clear()
        evaluate(tiny_run, data, metrics=["fid", "kid", "is", "precision", "recall", "mask-entropy"])
        return len(seen)

    assert (pictures_seen(dataset), len(painted)) == (3 * held, held)
    moved = shutil.copytree(dataset.path, tmp_path / "moved")
    assert pictures_seen(moved) == held
    for path in (moved / "images").iterdir():
        Image.open(path).transpose(Image.Transpose.FLIP_TOP_BOTTOM).save(path)
    assert pictures_seen(moved) == 3 * len(choose_held_out(boxpaint.read_dataset(moved)))
    assert not list((tmp_path / "cache").glob("scratch/tmp*"))


def test_latents_reach_the_model(evaluate, tiny_run, dataset):
    plain = only(evaluate(tiny_run, dataset, metrics=["fid"]))
    assert only(evaluate(tiny_run, dataset, metrics=["fid"], latents=boxpaint.Latents(noise=50))) != plain


def test_diversity_is_zero_for_equal_samples_and_is_left_out_for_one(evaluate, copies, dataset):
    assert any("Left out diversity" in note for note in evaluate(copies, dataset).notes)
    with pytest.raises(BoxpaintError, match="diversity needs two pictures"):
        evaluate(copies, dataset, metrics=["diversity"])
    for path in list(copies.iterdir()):
        shutil.copy(path, path.with_stem(f"{path.stem}_1"))
    result = evaluate(copies, dataset, metrics=["diversity"])
    assert only(result) == pytest.approx(0, abs=1e-6)
    assert min(result.real.values()) > 1e-4


def test_mirrored_copies_of_training_pictures_are_found(evaluate, copies, dataset):
    assert evaluate(copies, dataset, metrics=["memorisation"]).scores["copies"] == 0  # those held out
    for path in copies.iterdir():
        Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(path, quality=80)
    result = evaluate(copies, dataset, metrics=["memorisation"], split="train", size=64)
    assert (result.scores["copies"], result.real["copies"]) == (1, None)
    for path in copies.iterdir():
        Image.new("RGB", (64, 64), "grey").save(path)
    assert evaluate(copies, dataset, metrics=["memorisation"], split="train").scores["copies"] == 0


def test_without_training_pictures_half_of_the_real_ones_give_the_floor(evaluate, copies, dataset):
    result = evaluate(copies, replace(dataset, splits={"test": dataset.splits["train"]}), size=32)
    counts = next(iter(result.details.values()))["counts"]
    assert counts == {"generated": 80, "real": 80, "baseline": 40, "baseline_against": 40}
    assert any("Left out adherence" in note for note in result.notes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metrics=fdi"], "Nearest names: 'fid'"),
        (["--protocol=llama"], "Nearest names: 'lama'"),
        (["--split=dev"], "unknown split"),
        (["--samples=0"], "from 1 to 100"),
        (["--layouts=3", "--metrics=recall"], "needs 6 layouts"),
        (["--size=64"], "paints at 32x32"),
        (["--side=dinov2=big"], "whole number"),
        (["--side=fid-inception=160"], "cannot be changed"),
        (["--network=dino=x"], "Nearest names: 'dinov2'"),
        (["--network=dinov2"], "name and a value"),
        (["--network=fid-inception=x"], "does not use fid-inception"),
        (["--out=scores.txt"], "takes an .html"),
        (["--detector=x", "--detections=y"], "not both"),
    ],
)
def test_a_bad_request_is_named(cli, tiny_run, dataset, options, arguments, message):
    code, out, messages = cli("evaluate", tiny_run.folder, dataset.path, *options, *arguments)
    assert (code, out) == (2, "")
    assert message in messages


def test_a_bad_folder_is_named(evaluate, copies, dataset, tmp_path):
    with pytest.raises(BoxpaintError, match="has 1 samples, not 2"):
        evaluate(copies, dataset, samples=2)
    first = dataset.splits["train"].paths[0]
    (copies / first.name).write_bytes(first.read_bytes()[:500])
    with pytest.raises(BoxpaintError, match=f"{first.name}: is not a whole picture"):
        evaluate(copies, dataset, split="train", metrics=["fid"])
    shutil.copy(first, copies / f"{first.stem}.bmp")
    with pytest.raises(BoxpaintError, match="same sample of one layout"):
        evaluate(copies, dataset)
    (tmp_path / "empty").mkdir()
    with pytest.raises(BoxpaintError, match="Name them like"):
        evaluate(tmp_path / "empty", dataset)


def test_a_missing_extra_names_the_install_command(evaluate, tiny_run, dataset, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(BoxpaintError, match=r'pip install "boxpaint\[evaluate\]"'):
        evaluate(tiny_run, dataset)


def test_the_report_stands_alone_and_keeps_names_as_text(cli, copies, dataset, options, tmp_path):
    hostile, data = '<script>alert("x")</script>', shutil.copytree(dataset.path, tmp_path / "a&b")
    document = json.loads((data / "annotations.json").read_text())
    for number, category in enumerate(document["categories"]):
        category["name"] = f"{hostile}{number}"
    (data / "annotations.json").write_text(json.dumps(document))
    for file in copies.iterdir():  # so that some classes fall short, and are named
        Image.new("RGB", (32, 32)).save(file)
    arguments = "evaluate", copies, data, "--size=32", "--out", tmp_path / "report.html", *options
    code, out, _ = cli(*arguments)
    assert code == 0
    assert hostile in out

    tags, sources, texts = set(), [], []
    page = HTMLParser()
    page.handle_starttag = lambda tag, own: (
        tags.add(tag),
        sources.extend(v for k, v in own if k in ("src", "href")),
    )
    page.handle_data = texts.append
    page.feed(written := (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "Are the pictures new?" in texts
    assert "script" not in tags
    assert len(sources) >= 3 * 5
    assert all(source.startswith("data:image/png") for source in sources)
    assert any(text.startswith(hostile) for text in texts)
    assert cli(*arguments)[0] == 2
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == written
