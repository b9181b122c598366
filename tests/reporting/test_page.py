import math
import os
import random
import shlex
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import sync_playwright
from reporting.searches import BATCH, DROPOUT, LR, Scripted, typical

from autoft.core import events
from autoft.core.space import Param
from autoft.core.trial import TEST, TRAIN
from autoft.reporting.account.whole import account_of
from autoft.reporting.page.charts import Charts
from autoft.reporting.page.document import write_page
from autoft.search.policy import RERUN

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
CHARTS = ["progress", "curves", *(f"parameter-{n}" for n in range(4)), "timeline"]
PHONE = dict(viewport=dict(width=390, height=800), is_mobile=True, has_touch=True)
MARKS = ".scatterlayer path.point, .scatterlayer path.js-line"
GREEN = "rgb(14, 127, 78)"
RANK = Param("rank", "choice", 8, values=[4, 8, 16])
SCHEDULE = Param(
    "schedule", "choice", "cosine", values=["cosine", "linear", "cosine_with_restarts"]
)
CLIFF = 5e-3  # above this learning rate, the loss jumps

# The lowest contrast of any line or marker with what lies behind it, as WCAG defines it.
CONTRAST = """marks => {
    const numbers = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const over = (top, alpha, below) => below.map((x, i) => top[i] * alpha + x * (1 - alpha));
    const linear = (x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4);
    const shares = [0.2126, 0.7152, 0.0722];
    const light = (rgb) => shares.reduce((sum, x, i) => sum + x * linear(rgb[i] / 255), 0.05);
    const section = getComputedStyle(document.querySelector("section"));
    const card = numbers(section.backgroundColor);
    const strip = numbers(section.getPropertyValue("--strip"));
    return Math.min(...marks.map((mark) => {
        const style = getComputedStyle(mark);
        const paint = style.fill === "none" ? "stroke" : "fill";
        let alpha = style[`${paint}Opacity`];
        for (let e = mark; e; e = e.parentElement) alpha *= getComputedStyle(e).opacity;
        const behind = mark.closest(".xy2") ? over(strip, strip[3], card) : card;
        const ratio = light(over(numbers(style[paint]), alpha, behind)) / light(behind);
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        assert path, "these tests need chromium on PATH"
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-3d-apis"])


@contextmanager
def opened(browser, folder, search, running=False, **device):
    """Opens a search's report with no network and no WebGL. Any complaint is a failure."""
    complaints = []
    with browser.new_context(offline=True, **device) as context:
        context.set_default_timeout(120_000)
        write_page(search.record, folder, "out", running)
        page, url = context.new_page(), (folder / "report.html").as_uri()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url == url or complaints.append(request.url))
        page.goto(url)
        page.wait_for_selector("body[data-drawn]", state="attached")
        yield page
    assert complaints == []


@pytest.fixture
def visit(browser, tmp_path):
    with ExitStack() as stack:
        yield lambda *args, **device: stack.enter_context(
            opened(browser, tmp_path, *args, **device)
        )


def with_a_cliff(trials):
    """A loss that jumps from 1.45 to 7.5 at high learning rates, and quick failures."""
    search = Scripted((LR, BATCH, RANK, SCHEDULE), metric="loss", mode="min")
    rng = random.Random(0)
    for number in range(trials):
        values = search.draw(rng) if number else search.record.space.initial
        loss = 1.42 + 0.02 * (math.log10(values["lr"]) + 3) ** 2 + 0.1 / values["rank"]
        curve = [loss + 0.1 * 0.6**epoch + rng.gauss(0, 0.002) for epoch in range(8)]
        if values["lr"] > CLIFF:
            curve[1:] = [rng.gauss(7.5, 0.1) for _ in curve[1:]]
        if values["batch_size"] > 112:
            output = "torch.OutOfMemoryError: " + "a very long message " * 9
            failure = dict(reason="out of memory", output=output, seconds=0.1)
            search.end(search.start(values), "failed", **failure)
        elif number % 3 and loss > 1.45:
            search.stop(curve[:3], values)
        else:
            search.finish(curve[-1], values, curve)
    return search.close()


@pytest.fixture(scope="module")
def large_page(browser, tmp_path_factory):
    search = with_a_cliff(320)
    with opened(browser, tmp_path_factory.mktemp("large"), search) as page:
        assert "timeline" not in drawn(page)  # a large search draws what is in view
        for name in CHARTS:
            page.locator(f"#{name}").scroll_into_view_if_needed()
            page.wait_for_function("id => charts.has(document.getElementById(id))", arg=name)
        yield page, search.record.history


@pytest.fixture
def large(large_page):
    """A page of 320 trials, with none selected, and their history."""
    large_page[0].keyboard.press("Escape")
    return large_page


@pytest.fixture(scope="module")
def phone(browser, tmp_path_factory):
    """A page in the dark theme, and its trials' history."""
    search, folder = with_a_cliff(40), tmp_path_factory.mktemp("phone")
    with opened(browser, folder, search, color_scheme="dark", **PHONE) as page:
        yield page, search.record.history


def drawn(page):
    script = "(charts, marks) => charts.filter(c => c.querySelector(marks)).map(c => c.id)"
    return page.eval_on_selector_all(".chart", script, MARKS)


def column(page, number):
    cells = f"#trials td:nth-child({number})"
    return page.eval_on_selector_all(cells, "cells => cells.map(cell => cell.textContent)")


def centre(page, selector):
    page.locator(selector).evaluate("mark => mark.scrollIntoView({block: 'center'})")
    box = page.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def star(chart):
    return f"#{chart} .subplot.xy .trace:last-child path.point"


def along_lines(page, chart, colour, count):
    """Whole pixels, evenly spaced along the visible part of the lines as the browser drew them."""
    script = """(paths, colour) => {
        const chart = paths[0].closest(".chart");
        chart.scrollIntoView({block: "start"});
        const box = chart.querySelector(".nsewdrag[data-subplot=xy]").getBoundingClientRect();
        const lines = paths.filter((path) => path.style.stroke === colour && path.getTotalLength());
        return lines.flatMap((path) =>
            Array.from({length: 50}, (_, n) => path.getPointAtLength(n / 50 * path.getTotalLength())
                .matrixTransform(path.getScreenCTM())))
            .filter(({y}) => y > box.top + 2).map(({x, y}) => [Math.round(x), Math.round(y)]);
    }"""
    places = page.eval_on_selector_all(f"#{chart} .subplot.xy path.js-line", script, colour)
    return [places[(2 * n + 1) * len(places) // (2 * count)] for n in range(count)]


def chosen(page):
    return int(page.get_attribute("#trials tr.selected", "data-trial"))


def click(page, place):
    page.mouse.click(*place)
    return chosen(page)


def press(page, *keys):
    """The text of what then has the focus. After each key, nothing may cover it."""
    script = """() => {
        const focused = document.activeElement, box = focused.getBoundingClientRect();
        const x = box.left + 3, ends = [box.top + 2, box.bottom - 2];
        return ends.every((y) => focused.contains(document.elementFromPoint(x, y)));
    }"""
    for key in keys:
        page.keyboard.press(key)
        assert page.evaluate(script), f"the focus is out of sight after {key}"
    return page.evaluate("document.activeElement.textContent")


def tab_stops(page, within):
    script = "controls => controls.filter(control => control.tabIndex >= 0).length"
    return page.eval_on_selector_all(f"{within} *", script)


def ranges(page, chart):
    return page.eval_on_selector(f"#{chart}", "c => [c.layout.xaxis.range, c.layout.yaxis.range]")


def trials_named(page, chart, name):
    script = """(chart, name) => chart.data
        .filter(trace => trace.name === name && trace.mode === "markers").flatMap(t => t.trials)"""
    return sorted(page.eval_on_selector(f"#{chart}", script, name))


def marked(page):
    return page.eval_on_selector_all(".chart:has(.selected > *)", "all => all.map(c => c.id)")


def heights(page, selector):
    script = "marks => marks.map(mark => mark.getBoundingClientRect().top)"
    return page.eval_on_selector_all(selector, script)


def test_a_search_of_one_trial(visit):
    page = visit(typical(1))
    assert drawn(page) == CHARTS and "The score depends on" not in page.inner_text(".pair")
    page.mouse.move(*centre(page, star("curves")))
    assert page.inner_text("#tip b").startswith("trial 0, winner")


def test_every_trial_is_drawn_and_can_be_seen(large):
    page, history = large
    assert drawn(page) == CHARTS
    for chart in ("parameter-0", "timeline"):
        assert page.locator(f"#{chart} .scatterlayer path.point").count() == len(history.trials)
    assert f"{history.best.score:.5g}" in page.inner_text(".cards")
    assert page.eval_on_selector_all(MARKS, CONTRAST) >= 3
    for chart in ("progress", "curves", "parameter-0"):
        page.mouse.move(*centre(page, star(chart)))
        assert page.inner_text("#tip b").startswith(f"trial {history.best.id}, winner")


def test_the_chart_shows_the_cliff(large):
    page, history = large
    beyond = [t.id for t in history.trials if t.curve and t.params["lr"] > CLIFF]
    assert trials_named(page, "parameter-0", "diverged") == beyond
    assert "diverged" in page.text_content("#parameter-0 .subplot.xy2")
    assert "The score depends on lr" in page.inner_text(".pair")
    assert ranges(page, "parameter-0")[1][1] < 2
    page.click("section:has(#progress) .all-scores")
    assert ranges(page, "progress")[1][1] > 7.5
    assert "diverged" not in page.text_content("#progress .subplot.xy2")
    page.click("section:has(#progress) .all-scores")
    assert ranges(page, "progress")[1][1] < 2


def test_a_diverged_trial_does_not_flatten_the_curves_of_another_metric():
    record = with_a_cliff(20).record
    record.history.curve_mode = "min"
    figure = Charts(record, account_of(record).diverged, running=False).curves()
    assert figure["layout"]["yaxis"]["range"][1] < 2
    assert "range" not in figure["allScores"]["layout"]["yaxis"]


def test_what_is_drawn_on_top_is_chosen(large):
    page, history = large
    places = along_lines(page, "curves", GREEN, 8)
    assert [click(page, place) for place in places] == [history.best.id] * 8


def test_stacked_points_are_told_apart(large):
    page, history = large
    x, y = centre(page, star("curves"))
    page.mouse.move(x, y)
    assert "more here" in page.inner_text("#tip")
    assert click(page, (x, y)) == history.best.id
    stack = page.locator(".stack button").all_inner_texts()
    assert len(stack) > 2 and tab_stops(page, ".stack") == 1
    page.click(".stack button >> nth=1")
    assert chosen(page) == int(stack[1])
    assert press(page, "ArrowRight", "Enter") == stack[2] and chosen(page) == int(stack[2])
    assert page.locator(".stack button").all_inner_texts() == stack


def test_the_table_sorts(large):
    page, history = large
    page.click("#trials th:nth-child(4)")
    by_lr = sorted(history.trials, key=lambda trial: trial.params["lr"])
    assert column(page, 1) == [str(trial.id) for trial in by_lr]
    page.eval_on_selector(".scroll:has(#trials)", "box => box.scrollTop = 900")
    page.click("#trials th:nth-child(3)")
    assert (column(page, 1)[0], column(page, 2)[0]) == (str(history.best.id), "winner")
    assert page.eval_on_selector(".scroll:has(#trials)", "box => box.scrollTop") == 0
    assert column(page, 3)[-1] == ""


def test_a_table_is_one_tab_stop_and_its_focus_stays_in_sight(large):
    page, history = large
    order = column(page, 1)
    page.focus("#trials th button")
    assert press(page, "ArrowRight") == "state"
    assert press(page, "ArrowDown") == order[0]
    assert press(page, "PageDown", "PageDown", "Enter") == order[20] == str(chosen(page))
    assert press(page, "ArrowDown", "PageDown", "End") == order[-1]
    assert press(page, "PageUp", "PageUp", "PageUp", "ArrowUp") == order[-32]
    assert tab_stops(page, "#trials") == 1
    assert press(page, "Tab") == "Close"
    assert press(page, "Enter") == order[-32] and page.is_hidden("#selected")
    assert press(page, "Enter", "Tab", "Escape") == order[-32]

    failed = next(trial for trial in history.trials if trial.state == "failed")
    page.focus(f"#trials [data-select='{failed.id}']")
    assert press(page, "ArrowRight", "Enter") == "Last lines"
    assert page.locator("#trials details[open]").count() == 1
    assert tab_stops(page, "#failures p") == page.locator(".failure").count()


def test_a_trial_that_is_chosen_anywhere_is_marked_everywhere(visit):
    search = Scripted((LR, DROPOUT))
    search.finish(0.6, curve=[0.58, 0.6])
    search.finish(0.9, {"lr": 0.01, "dropout": 0.4}, [0.7, 0.9])
    search.stop([0.62, 0.65], {"lr": 0.1})
    search.end(search.start({"lr": 0.1}, [0.62, 0.8], notes={RERUN: 2}), "finished", 0.8)
    page = visit(search.close())
    everywhere = ["progress", "curves", "parameter-0", "parameter-1", "timeline"]
    for chart, colour, trial in [("curves", "rgb(194, 116, 0)", 0), ("timeline", GREEN, 1)]:
        assert click(page, along_lines(page, chart, colour, 1)[0]) == trial
        assert marked(page) == everywhere
    assert click(page, centre(page, "#timeline .scatterlayer path.point >> nth=0")) == 2
    assert "where trial 1, the best so far, had 0.9" in page.inner_text("#selected")
    page.click("#selected [data-select]")
    assert page.inner_text("#selected b") == "trial 3, finished: 0.8"
    assert "A full training of stopped trial 2" in page.inner_text("#selected")
    assert page.evaluate("document.activeElement.textContent") == "Close"

    whole = ranges(page, "progress")
    ways_out = [
        lambda: page.click("#progress .unzoom"),
        lambda: page.mouse.dblclick(*centre(page, "#progress .nsewdrag")),
        lambda: page.mouse.dblclick(*centre(page, star("progress"))),
    ]
    for way_out in ways_out:
        assert page.is_hidden("#progress .unzoom")
        x, y = centre(page, star("progress"))
        page.mouse.move(x - 60, y + 90)
        page.mouse.down()
        page.mouse.move(x + 60, y - 15, steps=3)
        page.mouse.up()
        page.wait_for_selector("#progress .unzoom")
        assert ranges(page, "progress") != whole
        way_out()
        page.wait_for_selector("#progress .unzoom", state="hidden")
        assert ranges(page, "progress")[1] == whole[1] and chosen(page) == 3
    page.keyboard.press("Escape")
    assert marked(page) == [] and page.is_hidden("#selected")


def test_on_a_phone_in_the_dark(phone):
    page, history = phone
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    texts = "#values td, #trials td:last-child, pre, li, .xtick text"
    edges = page.eval_on_selector_all(texts, "all => all.map(e => e.getBoundingClientRect().right)")
    assert max(edges) <= 390
    assert page.locator("#parameter-3 .xtick text:visible").all_text_contents() == SCHEDULE.values
    background = "chart => chart.querySelector('.main-svg').style.background"
    assert page.eval_on_selector("#curves", background) == "rgb(26, 32, 41)"
    assert page.eval_on_selector_all(MARKS, CONTRAST) >= 3

    page.touchscreen.tap(*centre(page, star("curves")))
    assert chosen(page) == history.best.id
    x, y = centre(page, "#progress .nsewdrag >> nth=0")
    before, top = ranges(page, "progress"), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    # A swipe that ends would leave the page gliding, and the next tap would only stop it.
    for step, kind in enumerate(["touchStart", *["touchMove"] * 8, "touchCancel"]):
        points = [] if kind == "touchCancel" else [{"x": x + step, "y": y - 15 * step}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert page.evaluate("scrollY") > top + 50
    assert ranges(page, "progress") == before and chosen(page) == history.best.id


def test_a_tap_does_not_also_press_the_panel_that_opens_under_the_finger(phone):
    page, history = phone
    x, y = centre(page, star("progress"))
    page.touchscreen.tap(x, y)
    panel = page.locator("#selected").bounding_box()
    under = panel["y"] + panel["height"] / 2
    page.keyboard.press("Escape")
    page.evaluate("by => scrollBy(0, by)", y - under)
    page.evaluate("() => { window.pressed = false; panel.onclick = () => (window.pressed = true) }")
    page.touchscreen.tap(x, under)
    assert chosen(page) == history.best.id and not page.evaluate("pressed")


def test_a_quick_failure_shows_on_a_phones_timeline(phone):
    page, history = phone
    failed = [trial.id for trial in history.trials if trial.state == "failed"]
    crosses = "#timeline .scatterlayer .trace:nth-last-child(5) path.point"
    assert page.locator(crosses).count() == len(failed) > 1
    assert page.locator(crosses).first.bounding_box()["width"] > 6
    page.touchscreen.tap(*centre(page, f"{crosses} >> nth=-1"))
    assert chosen(page) == failed[-1]


@pytest.mark.parametrize("scroll", [0, 140, 9999])
def test_a_scrolled_table_keeps_its_trial_numbers_and_cuts_no_value(phone, scroll):
    script = """(box, scroll) => {
        box.scrollTo(0, 600);
        box.scrollTo(scroll, 600);
        const [number, ...cells] = [...box.querySelector("tbody tr").cells].slice(0, -1)
            .map((cell) => cell.getBoundingClientRect());
        const {left, right} = box.getBoundingClientRect();
        const seen = (cell) => Math.min(cell.right, right) - Math.max(cell.left, number.right);
        const shares = cells.map((cell) => Math.max(seen(cell), 0) / cell.width);
        return [number.left - left, box.scrollLeft > 0, shares];
    }"""
    offset, moved, shares = phone[0].eval_on_selector(".scroll:has(#trials)", script, scroll)
    assert offset == pytest.approx(0, abs=1) and moved == bool(scroll)
    assert {round(share, 1) for share in shares} == {0, 1}


def test_the_keyboard_reaches_the_columns_beyond_a_narrow_screen(phone):
    page, _ = phone
    page.focus("#trials th button")
    assert press(page, *["ArrowRight"] * 8) == "time"
    left = page.eval_on_selector(".scroll:has(#trials)", "box => box.scrollLeft")
    assert press(page, "ArrowDown", "PageDown", "Enter") == "10"
    assert page.eval_on_selector(".scroll:has(#trials)", "box => box.scrollLeft") == left
    assert press(page, "Home", "ArrowRight") == "state"


def test_the_keyboard_copies_the_retrain_command(visit):
    search = Scripted((LR,), metric="loss", mode="min", args=["two  spaces"])
    search.finish(2.0)
    search.finish(1.5, {"lr": 0.1 + 0.2 - 0.25})
    page = visit(search.close(), permissions=["clipboard-read"])
    assert "0.5 better" in page.inner_text(".cards") and "noise" in page.inner_text(".cards")
    assert page.inner_text("#model") == os.path.abspath("out/best_model")
    assert "Run this in /project" in page.inner_text(".pair")
    for _ in range(3):  # the winner's link, the button of the model's path, and that of the command
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    copied = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert copied == search.record.recipe.retrain(search.record.history.best.params, "out")


def test_a_search_where_all_failed(visit):
    search = Scripted()
    for lr in (1e-4, 1e-3, 1e-2):
        search.fail("exit status 1", "ModuleNotFoundError: peft", {"lr": lr})
    page = visit(search.close(events.ALL_FAILING))
    assert page.inner_text("h1 .pill") == "failed"
    assert "ModuleNotFoundError: peft" in page.inner_text("#failures")
    assert "out/trials/0002/log.txt" in page.inner_text("#trials")
    assert drawn(page) == ["timeline"]
    page.click("#trials summary")
    assert page.inner_text("#trials pre") == "ModuleNotFoundError: peft"


def test_a_search_that_has_only_begun(visit):
    search = Scripted()
    assert visit(search, running=True).inner_text("h1 .pill") == "running"
    search.start(curve=[0.1, None, 0.3])
    page = visit(search)
    assert page.inner_text("h1 .pill") == "dead" and "curves" in drawn(page)


def test_text_stays_text(visit):
    text = "</script><!--<img src=x onerror=alert(1)><a href='x'>%{y}&amp;"
    name, short = "<a href='x'>n</a>", "<a href='x'>v</a>"
    search = Scripted([Param(name, "choice", text, values=[text, short])], metric="<i>m</i>")
    search.finish(0.9, curve=[0.1, 0.9])
    search.finish(0.5, {name: short})
    search.fail(text, text)
    page = visit(search.close())
    page.mouse.move(*centre(page, star("parameter-0")))
    assert f"{name}={text}" in page.text_content("#tip")
    page.click("#trials [data-select='2']")
    assert page.locator("img, a, i:not(.share i)").count() == 0
    assert column(page, 4) == [text, short, text]
    assert page.text_content("#parameter-0 .xtitle") == name
    assert short in page.text_content("#parameter-0") and "<i>m</i>" in page.text_content("#curves")


@pytest.mark.parametrize("mode", ["min", "max"])
def test_the_finished_trials_set_the_scale_and_the_rest_lie_on_the_bad_side(visit, mode):
    search, sign = Scripted((LR,), mode=mode), 1 if mode == "min" else -1
    for n in range(6):
        loss = 0.85 - 0.01 * n
        search.finish(sign * loss, {"lr": 1e-4 * (n + 1)}, [sign * 3.0, sign * loss])
    for n in range(20):
        search.stop([sign * (3.0 + n)], {"lr": 1e-5 * (n + 1)})
    search.finish(sign * 1e30, {"lr": 0.05})
    search.stop([None], {"lr": 0.06})
    search.fail(params={"lr": 0.1})
    page = visit(search.close())
    for chart, off_scale in [("progress", 2), ("curves", 22), ("parameter-0", 23)]:
        winner = heights(page, star(chart))[0]
        baseline = heights(page, f"#{chart} .subplot.xy .trace:nth-last-child(2) path.point")[0]
        strip = heights(page, f"#{chart} .subplot.xy2 path.point")
        assert sign * (winner - baseline) > 25
        assert len(strip) == off_scale and all(sign * (baseline - y) > 0 for y in strip)
    assert "diverged" in page.text_content("#parameter-0 .subplot.xy2")
    page.click("section:has(#parameter-0) .all-scores")
    ends = page.eval_on_selector("#parameter-0", "chart => chart.layout.yaxis.range")
    assert max(map(abs, ends)) > 22


def test_the_chain_and_the_verdict(visit):
    search = Scripted(evaluator="populationbased")
    # Trials 4 and 5 are outside the chain, and lie just beside it.
    for score, parent in [(0.1, None), (0.2, None), (0.3, 1), (0.4, 2), (0.301, 1), (0.399, 4)]:
        search.finish(score, parent=parent)
    search.emit(events.Confirmed(3, [1, 2], [0.4, 0.1], [0.1, 0.2], "noise", 0.25, 0.15, 0.1))
    page = visit(search.close())
    page.click("#chain th:nth-child(3)")
    page.click("#chain th:nth-child(3)")
    assert page.locator("#chain td:first-child").all_inner_texts() == ["1", "2", "3"]
    assert tab_stops(page, "#chain") == 1
    places = along_lines(page, "curves", GREEN, 8)
    assert [click(page, place) for place in places] == [2] * 4 + [3] * 4
    assert click(page, centre(page, "#curves .trace:nth-last-child(3) path.point >> nth=1")) == 2
    assert page.locator(".stack button").all_inner_texts() == ["2", "4"]
    assert "This compares 3 epochs with 1." in page.inner_text(".cards")
    assert "within the noise" in page.inner_text("main")


def test_repeats_a_test_score_and_two_objectives(visit):
    options = dict(repeat=["seed=1,2"], test="python test.py {model}", constraint=["ms<=50"])
    search = Scripted((LR,), more_metrics=["ms"], more_modes=["min"], **options)
    for score, ms in [(0.6, 30), (0.7, 10), (0.8, 20), (0.9, 40), (0.75, 35), (0.95, 60)]:
        trial = search.start({"lr": ms / 1000}, [score - 0.01, score])
        for repeat, own in enumerate([score - 0.01, score + 0.01]):
            search.emit(events.Ran(trial.id, repeat, TRAIN, own, 10.0))
        search.end(trial, "finished", score, metrics={"ms": ms})
    search.emit(*(events.Ran(3, repeat, TEST, 0.88, 1.0) for repeat in range(2)))
    page = visit(search.close())
    assert "0.88" in page.inner_text(".cards")
    assert page.locator("#curves .xtick").all_text_contents() == ["1", "2"]
    assert page.text_content("#front-0 .xtitle") == "ms (lower is better)"
    roles = {"winner": [3], "on the front": [1, 2], "finished": [4], "breaks a constraint": [5]}
    assert {role: trials_named(page, "front-0", role) for role in roles} == roles
    assert click(page, centre(page, star("front-0"))) == 3
    assert "ms=40" in page.inner_text("#selected")
    assert page.eval_on_selector_all(MARKS, CONTRAST) >= 3
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("#timeline .main-svg[style*='rgb(26, 32, 41)']")
    assert page.eval_on_selector_all(MARKS, CONTRAST) >= 3
    assert marked(page) == drawn(page)
