import base64
import io
import itertools
import json
import re
import shutil

import pytest
from PIL import Image

from boxpaint import read_dataset
from boxpaint.data.holdout import with_validation


def page_content(folder):
    return json.loads(re.search(r'application/json">(.*)</script>', (folder / "study.html").read_text())[1])


def shown(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


@pytest.fixture
def study(cli, scenes, tiny_run, tmp_path):
    """Ten pairs: a folder of red pictures against a model."""
    (red := tmp_path / "secret-red").mkdir()
    for path in with_validation(read_dataset(scenes)).splits["train"].paths[:10]:
        Image.new("RGB", (64, 64), "red").save(red / path.name)
    out = tmp_path / "study"
    assert (
        cli("study", red, tiny_run.folder, scenes, "--out", out, "--question=alignment", "--split=train")[0]
        == 0
    )
    return out


def answer_file(study, name, agreeing, /, **changes):
    """Someone who chooses the first source in the first `agreeing` pairs."""
    key = json.loads((study / "key.json").read_bytes())
    other = {"left": "right", "right": "left"}
    choices = [side if index < agreeing else other[side] for index, side in enumerate(key["first_is"])]
    (study / name).write_text(
        json.dumps({"study": key["study"], "participant": name, "choices": choices} | changes)
    )
    return study / name


def test_the_page_is_blind_balanced_and_shuffled(study):
    key, trials = json.loads((study / "key.json").read_bytes()), page_content(study)["trials"]
    red_sides = [
        "left" if shown(trial["left"]).getpixel((0, 0)) == (255, 0, 0) else "right" for trial in trials
    ]
    assert red_sides == key["first_is"]
    assert red_sides.count("left") == 5
    assert key["pictures"] != sorted(key["pictures"])
    assert {shown(trial[side]).size for trial in trials for side in ("left", "right")} == {(32, 32)}
    assert all("layout" in trial for trial in trials)
    assert not re.search("secret-red|https?:", (study / "study.html").read_text())


def test_tally_gives_the_mean_and_spread_over_participants(cli, study):
    files = [answer_file(study, name, agreeing) for name, agreeing in (("a", 5), ("b", 7), ("c", 9))]
    result = json.loads(cli("tally", study, *files, "--json")[1])
    assert (result["mean"], result["spread"]) == pytest.approx((0.7, 0.2))
    assert "50.0% of 10 pairs" in cli("tally", study, files[0])[1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"study": "another"}, "another study"),
        ({"choices": ["left"]}, "1 answers to 10 pairs"),
        ({"choices": ["up"] * 10}, "'up'"),
        ({"participant": "a"}, "one person's answers"),
    ],
)
def test_answers_that_would_skew_the_result_are_refused(cli, study, changes, cause):
    code, _, messages = cli("tally", study, answer_file(study, "a", 5), answer_file(study, "b", 5, **changes))
    assert (code, cause in messages) == (2, True)


def test_two_participants_answer_in_a_browser_and_are_tallied(browser, cli, study):
    first_is = json.loads((study / "key.json").read_bytes())["first_is"]
    context, seconds = browser.new_context(offline=True), itertools.count(1)

    def opened():
        page = context.new_page()
        page.goto((study / "study.html").as_uri())
        return page

    def click(target, **options):
        context.clock.set_fixed_time(next(seconds))  # a second after the last
        page.click(target, **options)

    def finish(keys):
        for side in keys:
            page.keyboard.press("ArrowRight" if side == "left" else "ArrowLeft")
        with page.expect_download() as saving:
            click("#save")
        return saving.value.path()

    page = opened()
    click("#left")
    click("#back")
    for side in first_is[:4]:
        click(f"#{side}", click_count=2)
        page.click(f"#{side}")  # a double tap on a phone comes as two single clicks
    page.dispatch_event("body", "keydown", {"key": "ArrowLeft", "altKey": True})
    assert page.locator("#pair :focus").count() == 0
    page.close()
    page = opened()
    files = [finish(first_is[4:])]
    click("#next")
    files.append(finish(first_is))
    assert list(json.loads(cli("tally", study, *files, "--json")[1])["shares"].values()) == [0.4, 0]
    context.close()


def test_class_names_reach_the_page_as_text(browser, cli, scenes, tmp_path):
    name, data = "\u732b</script><b>", shutil.copytree(scenes, tmp_path / "data")
    document = json.loads((data / "annotations.json").read_text())
    for number, category in enumerate(document["categories"]):
        category["name"] = f"{name}{number}"
    (data / "annotations.json").write_text(json.dumps(document))
    pictures, out = data / "images", tmp_path / "study"
    assert cli("study", pictures, pictures, data, "--out", out, "--question", "alignment")[0] == 0
    with browser.new_page() as page:
        page.goto((out / "study.html").as_uri())
        assert page.text_content("#legend span").startswith(name)
