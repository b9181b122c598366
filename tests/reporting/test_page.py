import os
import shlex
import shutil

import pytest
from playwright.sync_api import sync_playwright
from reporting.searches import DROPOUT, LR, Scripted, typical

from autoft.core import events
from autoft.core.space import Param
from autoft.reporting.page.document import write_page
from autoft.search.policy import RERUN

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
CHARTS = ["progress", "curves", *(f"parameter-{n}" for n in range(5)), "parallel", "timeline"]
PHONE = dict(viewport=dict(width=390, height=800), is_mobile=True, has_touch=True)
MARKS = ".scatterlayer path.point, .scatterlayer path.js-line, .barlayer .point"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        assert path, "these tests need chromium on PATH"
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-3d-apis"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a search's report with no network and no WebGL. Any complaint fails the test."""
    contexts, complaints = [], []

    def visit(search, running=False, **device):
        context = browser.new_context(offline=True, **device)
        context.set_default_timeout(120_000)
        contexts.append(context)
        write_page(search.record, tmp_path, "out", running)
        page, url = context.new_page(), (tmp_path / "report.html").as_uri()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url == url or complaints.append(request.url))
        page.goto(url)
        page.wait_for_selector("body[data-drawn]", state="attached")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert complaints == []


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


def along_line(page, chart, trace, share):
    """A place on a line as the browser drew it."""
    script = """(path, share) => {
        path.scrollIntoView({block: "center"});
        const point = path.getPointAtLength(share * path.getTotalLength());
        const {x, y} = point.matrixTransform(path.getScreenCTM());
        return [x, y];
    }"""
    return page.locator(f"#{chart} .subplot.xy path.js-line").nth(trace).evaluate(script, share)


def marked(page):
    return page.eval_on_selector_all(".chart:has(.selected > *)", "all => all.map(c => c.id)")


def heights(page, selector):
    script = "marks => marks.map(mark => mark.getBoundingClientRect().top)"
    return page.eval_on_selector_all(selector, script)


@pytest.mark.parametrize("trials", [1, 600])
def test_charts_are_drawn_and_the_table_sorts(visit, trials):
    search = typical(trials)
    page, best = visit(search), search.record.history.best
    names = [name for name in CHARTS if trials > 1 or name != "parameter-4"]
    assert ("timeline" in drawn(page)) == (trials == 1)  # a large search draws what is in view
    for name in names:
        page.locator(f"#{name}").scroll_into_view_if_needed()
        page.wait_for_function("id => charts.has(document.getElementById(id))", arg=name)
    assert drawn(page) == names
    script = "chart => new Set([...shapes(chart)].map(shape => shape.trial)).size"
    assert page.eval_on_selector("#parameter-0", script) == trials
    assert page.locator("#timeline .point").count() == trials
    assert f"{best.score:.5g}" in page.inner_text(".cards")
    assert ("The score depends on" in page.inner_text(".pair")) == (trials > 1)
    for chart in ("progress", "curves", "parameter-0"):
        page.mouse.move(*centre(page, star(chart)))
        assert page.inner_text("#tip b").startswith(f"trial {best.id}, winner")

    page.click("#trials th:nth-child(4)")
    by_lr = sorted(search.record.history.trials, key=lambda trial: trial.params["lr"])
    assert column(page, 1) == [str(trial.id) for trial in by_lr]
    page.eval_on_selector(".scroll:has(#trials)", "box => box.scrollTop = 900")
    page.click("#trials th:nth-child(3)")
    assert (column(page, 1)[0], column(page, 2)[0]) == (str(best.id), "winner")
    assert page.eval_on_selector(".scroll:has(#trials)", "box => box.scrollTop") == 0
    assert trials == 1 or column(page, 3)[-1] == ""


def test_a_trial_that_is_chosen_anywhere_is_marked_everywhere(visit):
    search = Scripted((LR, DROPOUT))
    search.finish(0.6, curve=[0.58, 0.6])
    search.finish(0.9, {"lr": 0.01, "dropout": 0.4}, [0.7, 0.9])
    search.stop([0.62, 0.65], {"lr": 0.1})
    search.end(search.start({"lr": 0.1}, [0.62, 0.8], notes={RERUN: 2}), "finished", 0.8)
    page = visit(search.close())
    everywhere = ["progress", "curves", "parameter-0", "parameter-1", "parallel", "timeline"]
    for chart, line, trial in [("curves", -2, "0"), ("parallel", -1, "1")]:
        page.mouse.click(*along_line(page, chart, line, 0.3))
        assert marked(page) == everywhere
        assert page.get_attribute("tr.selected", "data-trial") == trial
    page.mouse.click(*centre(page, "#timeline .point >> nth=0"))
    assert "where trial 1, the best so far, had 0.9" in page.inner_text("#selected")
    page.click("#selected [data-select]")
    assert page.inner_text("#selected b") == "trial 3, finished: 0.8"
    assert "A full training of stopped trial 2" in page.inner_text("#selected")
    page.keyboard.press("Escape")
    assert marked(page) == [] and page.is_hidden("#selected")

    x, y = centre(page, "#progress .nsewdrag")
    before = page.eval_on_selector("#progress", "chart => chart.layout.xaxis.range")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 90, y + 60, steps=3)
    page.mouse.up()
    page.wait_for_selector("#progress .zoombox", state="detached")
    assert page.eval_on_selector("#progress", "chart => chart.layout.xaxis.range") != before


def test_on_a_phone_in_the_dark(visit):
    search = typical(30)
    search.fail("exit status 1", "ValueError: " + "a very long message " * 9)
    page, best = visit(search, color_scheme="dark", **PHONE), search.record.history.best
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    texts = "#values td, #trials td:last-child, pre, li"
    edges = page.eval_on_selector_all(texts, "all => all.map(e => e.getBoundingClientRect().right)")
    assert max(edges) <= 390
    background = "chart => chart.querySelector('.main-svg').style.background"
    assert page.eval_on_selector("#curves", background) == "rgb(26, 32, 41)"

    page.touchscreen.tap(*centre(page, star("curves")))
    assert page.inner_text("#selected b").startswith(f"trial {best.id}, winner")
    x, y = centre(page, "#progress .nsewdrag >> nth=0")
    ranges = "chart => [chart.layout.xaxis.range, chart.layout.yaxis.range]"
    before, top = page.eval_on_selector("#progress", ranges), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 8, "touchEnd"]):
        points = [] if kind == "touchEnd" else [{"x": x + step, "y": y - 15 * step}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert page.evaluate("scrollY") > top + 50
    assert page.eval_on_selector("#progress", ranges) == before
    assert page.inner_text("#selected b").startswith(f"trial {best.id}, winner")


def test_the_keyboard_copies_the_retrain_command(visit):
    search = Scripted((LR,), metric="loss", mode="min", args=["two  spaces"])
    search.finish(2.0)
    search.finish(1.5, {"lr": 0.1 + 0.2 - 0.25})
    page = visit(search.close(), permissions=["clipboard-read"])
    assert "0.5 better" in page.inner_text(".cards") and "noise" in page.inner_text(".cards")
    assert page.inner_text("#model") == os.path.abspath("out/best_model")
    assert "Run this in /project" in page.inner_text(".pair")
    for _ in range(5):  # the winner's link, the model's path and its button, and then the command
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
    assert short in page.text_content("#parallel") and "<i>m</i>" in page.text_content("#curves")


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
    for score, parent in [(0.1, None), (0.2, None), (0.3, 1), (0.4, 2)]:
        search.finish(score, parent=parent)
    search.emit(events.Confirmed(3, [1, 2], [0.4, 0.1], [0.1, 0.2], "noise", 0.25, 0.15, 0.1))
    page = visit(search.close())
    assert page.locator("#chain td:first-child").all_inner_texts() == ["1", "2", "3"]
    winner = page.eval_on_selector("#curves", "c => c.data.findLast(t => t.mode === 'lines').x")
    assert winner == [1, None, 1, 2, None, 2, 3, None]
    assert "This compares 3 epochs with 1." in page.inner_text(".cards")
    assert "within the noise" in page.inner_text("main")
