"""The editor on a phone."""

from editor_page import near


def test_a_tap_straight_after_a_flick_counts(phone):
    phone.swipe((0.25, 0.25), (0.25, 0.4), (0.25, 0.55))
    phone.swipe((0.4, 0.7), (0.45, 0.8), (0.5, 0.9))
    phone.swipe((0.7, 0.5), (0.75, 0.6), (0.8, 0.7), (0.9, 0.9))
    moved, _, drawn = phone.boxes()
    assert (moved, drawn) == (near(0.1, 0.4, 0.5, 0.9), near(0.7, 0.5, 0.9, 0.9))
    phone.page.tap("[data-command=remove]")
    phone.page.wait_for_selector("#object-count:text-is('2')", timeout=10_000)
    save = phone.page.locator("[data-command=savePicture]").bounding_box()
    assert save["x"] + save["width"] <= 360


def test_slips_pinches_and_scrolls_change_nothing(phone):
    x, y = phone.point(0.5, 0.7)
    width = phone.frame()["width"]
    phone.touch([(x, y)], [(x + 5, y + 5)], [(x + 10, y + 10)])
    phone.touch(
        [(x - 20, y)], [(x - 40, y - 20)], [(x - 40, y - 20), (x + 40, y)], [(x - 80, y - 30), (x + 80, y)]
    )
    assert phone.frame()["width"] > 1.5 * width

    slider = phone.page.locator("#truncation")
    slider.evaluate("slider => slider.scrollIntoView({block: 'center'})")
    track = slider.bounding_box()
    x, y = track["x"] + 20, track["y"] + track["height"] / 2
    phone.touch(*([(x, y - 15 * step)] for step in range(5)))
    phone.page.wait_for_function(f"() => truncation.getBoundingClientRect().y < {track['y']}")
    assert slider.input_value() == "1"
    assert phone.scene() is None


def test_a_tap_outside_a_dialog_only_closes_it(phone):
    bin_ = phone.page.locator("[data-command=remove]").bounding_box()
    phone.swipe((0.25, 0.25))
    phone.page.tap("[data-command=relabel]")
    phone.page.touchscreen.tap(bin_["x"] + 10, bin_["y"] + 10)
    phone.page.wait_for_selector("#relabel", state="hidden")
    phone.page.tap("[data-command=duplicate]")
    phone.page.wait_for_selector("#object-count:text-is('3')", timeout=10_000)


def test_a_phone_on_its_side_shows_a_large_picture(open_editor):
    editor = open_editor(viewport={"width": 740, "height": 340}, has_touch=True, is_mobile=True)
    assert editor.frame()["width"] > 360
