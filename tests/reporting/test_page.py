import shlex
import shutil

import pytest
from playwright.sync_api import sync_playwright
from reporting.searches import LR, Scripted, sampled, typical

from autoft.core import events
from autoft.core.space import Param
from autoft.reporting.page import write_page

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
CHARTS = ["progress", "curves", *(f"parameter-{n}" for n in range(5)), "parallel", "timeline"]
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
    context, complaints = browser.new_context(offline=True), []
    context.set_default_timeout(120_000)

    def visit(search, running=False):
        write_page(search.record, tmp_path, "out", running)
        page, url = context.new_page(), (tmp_path / "report.html").as_uri()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url == url or complaints.append(request.url))
        page.goto(url)
        page.wait_for_selector("body[data-drawn]", state="attached")
        return page

    yield visit
    context.close()
    assert complaints == []


def drawn(page):
    script = "(charts, marks) => charts.filter(c => c.querySelector(marks)).map(c => c.id)"
    return page.eval_on_selector_all(".chart", script, MARKS)


def column(page, number):
    cells = f"#trials td:nth-child({number})"
    return page.eval_on_selector_all(cells, "cells => cells.map(cell => cell.textContent)")


@pytest.mark.parametrize("trials", [1, 50, 2000])
def test_charts_are_drawn_and_the_table_sorts(visit, trials):
    search = typical(trials)
    page, best = visit(search), search.record.history.best
    assert drawn(page) == [name for name in CHARTS if trials > 1 or name != "parameter-4"]
    assert page.locator("#parameter-0 path.point").count() == trials
    assert page.locator("#timeline .point").count() == trials
    assert page.evaluate("document.getElementById('parameter-0').layout.xaxis.type") == "log"
    assert f"{best.score:.5g}" in page.inner_text(".cards")
    page.click("#retrain")
    copied = shlex.split(page.evaluate("getSelection().toString()"))
    assert copied == search.record.recipe.retrain(best.params, "out")
    assert ("Too few trials to tell" in page.inner_text(".pair")) == (trials == 1)

    page.click("#trials th:nth-child(4)")
    by_lr = sorted(search.record.history.trials, key=lambda trial: trial.params["lr"])
    assert column(page, 1) == [str(trial.id) for trial in by_lr]
    page.click("#trials th:nth-child(3)")
    page.click("#trials th:nth-child(3)")
    assert (column(page, 1)[0], column(page, 2)[0]) == (str(best.id), "winner")
    assert trials == 1 or column(page, 3)[-1] == ""


def test_a_search_where_all_failed(visit):
    search = Scripted()
    for lr in (1e-4, 1e-3, 1e-2):
        search.fail("exit status 1", "ModuleNotFoundError: peft", {"lr": lr})
    page = visit(search.close(events.ALL_FAILING))
    assert page.inner_text("h1 .pill") == "failed"
    assert "ModuleNotFoundError: peft" in page.inner_text("section")
    assert {"parameter-0", "timeline"} <= set(drawn(page))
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
    page.hover("#parameter-0 path.point >> nth=-1", force=True)
    assert f"{name}={text}" in page.text_content("#parameter-0 .hovertext")
    assert page.locator("main img, main a, main i:not(.share i)").count() == 0
    assert column(page, 4) == [text, short, text]
    assert page.text_content("#parameter-0 .xtitle") == name
    assert short in page.text_content("#parallel") and "<i>m</i>" in page.text_content("#curves")


def test_wild_losses_do_not_flatten_the_charts(visit):
    search = sampled(lambda v: 1e30 if v["lr"] > 0.0005 else v["lr"], 20, [LR], mode="min")
    assert any(trial.score == 1e30 for trial in search.record.history.trials)
    page = visit(search)
    for chart in ("progress", "parameter-0"):
        assert page.evaluate(f"document.getElementById('{chart}').layout.yaxis.range[1]") < 1


def test_the_chain_and_the_verdict(visit):
    search = Scripted(evaluator="populationbased")
    for score, parent in [(0.1, None), (0.2, None), (0.3, 1), (0.4, 2)]:
        search.finish(score, parent=parent)
    search.emit(events.Confirmed(3, [1, 2], [0.4, 0.1], [0.1, 0.2], "noise", 0.25, 0.15, 0.1))
    page = visit(search.close())
    assert page.locator("#chain td:first-child").all_inner_texts() == ["1", "2", "3"]
    assert "within the noise" in page.inner_text("main")
