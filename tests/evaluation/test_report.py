import pytest
from PIL import Image, ImageFilter

from boxpaint.evaluation.meanings import MEANINGS, findings, standing
from boxpaint.evaluation.report import write_report
from boxpaint.evaluation.result import Score, worst_first
from boxpaint.registry import METRICS


def test_every_metric_is_explained():
    assert set(METRICS) - set(MEANINGS) == {"memorisation"}  # whose two scores have a line each


@pytest.mark.parametrize(
    ("value", "real", "answers"),
    [(210, 200, ["Yes"]), (500, 200, ["Only"]), (1500, 200, ["No: worse"]), (600, 1200, [])],
)
def test_a_distance_is_read_between_blur_and_real(value, real, answers):
    score = Score("fd-dinov2-112px", value, real, "lower", None, {}, metric="fd-dinov2", blurred=1000)
    found = [each.answer for each in findings([score])]
    assert len(found) == len(answers) and all(map(str.startswith, found, answers))


def test_a_perfect_class_is_not_among_the_worst_and_one_box_counts_little():
    classes = {
        "lone": {"score": 0, "real": 1, "boxes": 1},
        "perfect": {"score": 1, "real": 1, "boxes": 50},
        "common": {"score": 0.6, "real": 0.9, "boxes": 80},
    }
    assert worst_first(classes) == ["common", "lone"]


def test_blurred_pictures_score_as_the_anchor_does_and_the_report_fits_a_phone(
    evaluate, browser, dataset, copies, tmp_path
):
    for file in copies.iterdir():
        picture = Image.open(file).convert("RGB")
        picture.filter(ImageFilter.GaussianBlur(min(picture.size) / 24)).save(file, "PNG")
    evaluation = evaluate(copies, dataset, metrics=["fd-dinov2", "recall", "adherence"], blurred=True)
    assert [each.blurred for each in evaluation.entries] == pytest.approx(list(evaluation.scores.values()))
    assert {standing(each) for each in evaluation.entries} - {None} == {0}

    write_report(evaluation, tmp_path / "report.html")
    with browser.new_page(viewport={"width": 340, "height": 640}) as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        assert "heavy blur" in page.text_content(".cards")
