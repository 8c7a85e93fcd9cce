"""`boxpaint compare`"""

import json

import pytest

from boxpaint import Run
from boxpaint.evaluation.compare import compare_runs


def write_run(folder, points, seed=0, rate=1):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"origin": {}, "config": {"seed": seed, "rate": rate}}))
    entries = (
        {"step": at, "seconds": at, "pictures": 8 * at, "loss": 1, "fd-x": score} for at, score in points
    )
    (folder / "log.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in entries))
    return folder


@pytest.fixture
def runs(tmp_path):
    return [
        write_run(tmp_path / "plain-0", [(0, 4), (20, 2)]),
        write_run(tmp_path / "_$b^{$", [(10, 1)], rate=2),
        write_run(tmp_path / "plain-1", [(10, 5), (30, 1)], seed=1),
    ]


def test_seeds_give_a_mean_and_a_spread_where_they_overlap(runs):
    seeds, alone = compare_runs(list(map(Run, [*runs, runs[0]]))).groups
    x, mean, spread, count = seeds.curve("fd-x", "pictures")
    assert (x.tolist(), mean.tolist(), count) == ([80, 160], [4, 2.5], 2)
    assert spread == pytest.approx([2**0.5, 0.5**0.5])
    assert seeds.name.endswith("plain-*")
    assert alone.last("fd-x") == {"mean": 1, "spread": None, "runs": 1}


def test_the_command_plots_and_prints(cli, runs, tmp_path):
    code, out, _ = cli("compare", *runs, "--out", tmp_path / "plot.svg", "--json")
    assert code == 0
    assert json.loads(out)["groups"][0]["last"] == {"fd-x": {"mean": 1.5, "spread": 0.5**0.5, "runs": 2}}
    assert all(
        text in (tmp_path / "plot.svg").read_text()
        for text in ("_$b^{$", "plain-* (2 seeds)", "pictures seen")
    )
    assert cli("compare", *runs, "--out", tmp_path / "plot.svg")[0] == 2


def test_a_run_without_validation_shows_its_losses(cli, tiny_run):
    code, out, _ = cli("compare", tiny_run.folder)
    assert code == 0
    assert "generator_loss" in out


def test_mistakes_are_named(cli, runs, tmp_path):
    assert "has no log.jsonl" in cli("compare", tmp_path)[2]
    assert "Nearest names: 'fd-x'" in cli("compare", *runs, "--metrics=fd")[2]
    (runs[0] / "config.json").unlink()
    assert "missing or damaged" in cli("compare", *runs)[2]
    (runs[0] / "log.jsonl").write_text("oops\n")
    assert "not JSON" in cli("compare", *runs)[2]
