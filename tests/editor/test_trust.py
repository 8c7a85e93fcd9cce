"""Work is never lost, and the page never passes an old picture off as the current one."""

import tiny
from editor_page import near

from boxpaint.inference.model import Model

CAT = {"label": "cat", "box": [0.2, 0.2, 0.7, 0.9]}


def test_work_outlasts_restarts_and_the_page_follows_the_model(open_editor, serve, model):
    first, saved_over = ({"00000": each} for each in model.examples)
    with serve(model, sources=first, workspace="restarts") as address:
        editor = open_editor(address)
        editor.press("n")
    editor.press("n")
    editor.page.wait_for_selector("#trouble:has-text('not answering')")

    # Each server asks for any free port, and the open page has to find it.
    with serve(Model(tiny.generator(1, size=(32, 64)), ["dog"], {}), name="dogs", workspace="restarts"):
        editor.page.wait_for_selector("#model-name:text-is('dogs')")
        assert len(editor.pixels()) == 32 * 64 * 3
    with serve(model, sources=saved_over, workspace="restarts"):
        editor.press("s")
        editor.page.wait_for_selector("#model-name:text-is('pets')")
        editor.page.wait_for_selector("#object-count:text-is('4')")


def test_tabs_share_one_piece_of_work(editor, open_editor):
    editor.press("s")
    second = open_editor(context=editor.page.context)
    second.press("n", "n")
    second.page.close()
    editor.page.wait_for_selector("#object-count:text-is('4')")
    editor.mouse.click(*editor.point(0.9, 0.9))
    assert len(editor.boxes()) == 4


def test_a_reload_keeps_opened_layouts_and_a_number_being_typed(editor):
    editor.open_layouts([{"objects": [CAT]}, {"objects": [CAT] * 3}])
    editor.press("]")
    editor.page.get_by_label("Width, in pixels").fill("12")
    editor.reload()
    assert editor.boxes() == [near(0.2, 0.2, 0.45, 0.9)]
    editor.page.click("#starts > :nth-child(2)")
    assert len(editor.boxes()) == 3


def test_a_picture_that_is_behind_says_so_until_it_has_caught_up(editor, model):
    # Lets the test say when a request's time is up.
    editor.page.evaluate("""() => {
      AbortSignal.timeout = () => {
        const request = new AbortController();
        window.timeOut = () => request.abort(new DOMException("", "TimeoutError"));
        return request.signal;
      };
    }""")
    answers = iter([lambda route: None, lambda route: route.fulfill(status=500)])
    editor.page.route("**/api/paint?*", lambda route: next(answers, lambda route: route.continue_())(route))
    editor.page.wait_for_selector(".stale", state="detached")
    editor.press("s")
    editor.page.wait_for_selector("#frame.outdated ~ #trouble:has-text('Waiting')")
    editor.page.evaluate("timeOut()")
    editor.page.wait_for_selector("#frame.outdated ~ #trouble:has-text('failed')")
    assert editor.pixels() == model.generate([editor.layout()])[0].tobytes()
    assert editor.page.locator(".outdated, #trouble:visible").count() == 0
