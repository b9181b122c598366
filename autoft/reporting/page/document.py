"""report.html: one file that opens offline."""

import json
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from autoft.core.events import SPACE_USED_UP
from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, failures, retraining, spending
from autoft.reporting.account.gain import Gain
from autoft.reporting.account.problems import Problem
from autoft.reporting.account.whole import Account, account_of
from autoft.reporting.files import next_search
from autoft.reporting.masking import masker
from autoft.reporting.page import markup
from autoft.reporting.page.charts import Charts, Figure
from autoft.reporting.page.markup import Html, quiet, section, tag
from autoft.reporting.page.trial_table import output, trial_table
from autoft.storage.atomic import write_text

ASSETS = Path(__file__).with_name("assets")
# The browser itself then refuses any request that the page might make.
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


LARGE = 300  # trials, above which the page draws only what is in view
GROUPS_SHOWN = 10
LINKS_SHOWN = 30


def write_page(
    record: Record, folder: Path, shown: str, running: bool = False, account: Account | None = None
) -> None:
    """Writes report.html, and the parameter file that its advice names."""
    figures: dict[str, Figure] = {}
    best, account = record.history.best, account or account_of(record)
    parts = list(_heading(record, shown, running))
    if best:
        parts += _result(record, account, best, shown)
    else:
        parts.append(section("No trial has finished", _counts(record, running)))
    parts += _failures(record, account, shown)
    parts += _advice(record, account, shown)
    if best and best.parent is not None:
        chain = trial_table(
            record, account.diverged, record.history.chain(best), shown, running, "chain", False
        )
        parts.append(section("The winner's chain", "Each continued the model above it.", chain))
    parts += _charts(record, Charts(record, account.diverged, running), figures)
    table = trial_table(
        record, account.diverged, record.history.trials, shown, running, "trials", True
    )
    note = "Select a heading to sort, or a row to mark it. The arrow keys move within the table."
    parts.append(section("All trials", note, table))
    data = json.dumps(figures, separators=(",", ":")).replace("<", "\\u003c")
    size = "large" if len(record.history.trials) > LARGE else "small"
    page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<link rel="icon" href="data:,">
{tag("title", f"autoft: {facts.script(record)}")}
<style>{(ASSETS / "page.css").read_text("utf-8")}</style></head>
<body>{tag("main", *parts, class_=size)}
<div id="tip" hidden></div>
<aside id="selected" aria-label="The selected trial" aria-live="polite" hidden>
<div class="about"></div><button class="close">Close</button></aside>
<script type="application/json" id="data">{data}</script>
<script>{_plotly() if figures else ""}</script>
<script>{(ASSETS / "charts.js").read_text("utf-8")}</script>
<script>{(ASSETS / "keyboard.js").read_text("utf-8")}</script>
<script>{(ASSETS / "page.js").read_text("utf-8")}</script>
</body></html>
"""
    write_text(folder / "report.html", page)
    next_search.write_next_params(record, account.advice, folder)


def _plotly() -> str:
    """The library's own bundle, found without the cost of importing it."""
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")


def _heading(record: Record, shown: str, running: bool) -> Iterator[Html]:
    state, options = facts.state(record, running), record.options
    yield tag("h1", facts.script(record), tag("span", state, class_=f"pill {state}"))
    yield tag(
        "p",
        f"autoft search with {options.tuning_strategy} + {options.evaluator}, seed {options.seed}, "
        f"started {record.opened.utc[:16].replace('T', ' ')} UTC. "
        f"Budget: {spending.budget_limits(record)}.",
        class_="quiet",
    )
    if running:
        yield tag("p", "The search was still running when this page was written.", class_="notice")
    elif state != "finished" or (record.closed and record.closed.why == SPACE_USED_UP):
        yield tag("p", facts.why_ended(record, shown), class_="notice")
    if record.closed and record.closed.detail:
        yield tag("pre", "\n".join(formatting.output_lines(record, record.closed.detail)))


def _counts(record: Record, running: bool) -> str:
    started = sum(trial.state == "running" for trial in record.history.open.values())
    parts = [facts.state_counts(record)] if record.history.results else []
    if running and started:
        parts.append(f"{started} running")
    return ", ".join(parts)


def _result(record: Record, account: Account, best: Trial, shown: str) -> Iterator[Html]:
    yield tag("div", *_cards(record, best, account.gain, shown), class_="cards")
    yield tag("div", _best_values(record, best, shown), _importance(account), class_="pair")
    if account.gain.evidence:
        yield section("On fresh seeds", "", markup.bullets(account.gain.evidence))
    if account.caveats:
        yield section("About this result", "", markup.bullets(account.caveats))


def _cards(record: Record, best: Trial, gain: Gain, shown: str) -> Iterator[Html]:
    def card(name: str, figure: object, *notes: object) -> Html:
        return tag("div", tag("h3", name), tag("b", figure), tag("p", *notes))

    score, direction = formatting.number(best.score or 0.0), formatting.direction(record)
    if (spread := facts.spread(record, best)) is not None:
        direction += f"; standard deviation {formatting.number(spread, 3)} over the repeats"
    yield card(
        f"Best {formatting.metric(record)}", score, markup.trial_link(best.id), f"; {direction}"
    )
    if (test := facts.test_score(record, best)) is not None:
        yield card(
            "Test score", formatting.number(test), " ".join(facts.test_lines(record, shown)[1:])
        )
    yield card("Gain", gain.figure, f"{gain.detail} {gain.verdict_in(shown)}".strip())
    yield card("Trials", len(record.history.results), facts.state_counts(record))
    note = f"in {formatting.duration(record.elapsed)} of wall time"
    if saved := spending.time_saved(record):
        note = f"early stopping saved about {formatting.duration(saved)}"
    used = formatting.duration(spending.time_used(record))
    yield card(f"{spending.time_name(record)} used", used, note)


def _best_values(record: Record, best: Trial, shown: str) -> Html:
    rows = []
    compared = facts.comparison(record, best)
    for (name, value, start), param in zip(compared, record.space.entries, strict=True):
        cells = name, tag("b", value), start, formatting.describe(record, param)
        rows.append(tag("tr", *(tag("td", cell) for cell in cells)))
    headings = [tag("th", name) for name in ("parameter", "best", "start", "range")]
    parts = [markup.table(headings, rows, id="values")]
    if record.has_best_model:
        path = facts.path(os.path.abspath(shown), "best_model")
        parts += [tag("h3", "The winner's model"), markup.copyable("model", "the path", path)]
    files = [facts.path(shown, "best_params.yaml"), *record.recipe.best_files(shown)]
    parts.append(quiet(f"The exact values are in {formatting.printable(', '.join(files))}"))
    heading, command = retraining.retrain(record, best, shown)
    parts += [tag("h3", heading), _where_to_run(record), markup.command("retrain", command)]
    return section("Best values", "", *parts)


def _where_to_run(record: Record) -> Html:
    return quiet(f"Run this in {formatting.safe(record, record.recipe.cwd)}")


def _importance(account: Account) -> Html:
    bars = [
        tag(
            "div",
            tag("span", formatting.printable(name)),
            tag("span", tag("i", style=f"width:{share:.1%}")),
            tag("span", f"{max(share, 0.01):.0%}"),
            class_="share",
        )
        for name, share in account.matters.items()
    ]
    parts = [tag("p", account.matters_text), *bars]
    if bars:
        note = (
            "Estimated shares in the variation of the score, over the present ranges. "
            "A parameter with a small share can still decide between good trials."
        )
        parts.append(quiet(note))
    return section("Which parameters mattered", "", *parts)


def _failures(record: Record, account: Account, shown: str) -> Iterator[Html]:
    problems = account.problems
    parts = [_failure(record, problem, shown) for problem in problems[:GROUPS_SHOWN]]
    if rest := problems[GROUPS_SHOWN:]:
        parts.append(
            quiet(f"The table of trials has {formatting.count(len(rest), 'other error')}.")
        )
    if parts:
        yield section(account.problems_title, "", *parts, id="failures")


def _failure(record: Record, group: Problem, shown: str) -> Html:
    first, count = group.trials[0], formatting.count(len(group.trials), "trial")
    if group.kind == "diverged":
        parts = [tag("h3", f"{count} diverged")]
    else:
        parts = [tag("h3", f"{count}: {formatting.safe(record, first.reason)}")]
    if line := failures.error_line(record, first):
        parts.append(tag("pre", line))
    if explanation := group.explanation(record):
        parts.append(tag("p", explanation))
    links = [markup.trial_link(trial.id, trial.id) for trial in group.trials[:LINKS_SHOWN]]
    more = " and more" if len(group.trials) > LINKS_SHOWN else ""
    label = "Trials " if len(links) > 1 else "Trial "
    log = f"{more}. Log of trial {first.id}: {facts.log_path(shown, first)}"
    parts.append(quiet(label, Html(", ".join(links)), log))
    parts.append(output(record, first, f"Last lines of trial {first.id}"))
    return tag("div", *parts, class_="failure")


def _advice(record: Record, account: Account, shown: str) -> Iterator[Html]:
    advice = account.advice
    parts = [markup.bullets(tip.text for tip in advice.tips)] if advice.tips else []
    if text := next_search.next_params(record, advice):
        path = facts.path(shown, next_search.file_name(Path(shown)))
        parts.append(tag("h3", f"The next search: {path}"))
        parts.append(markup.copyable("next-params", "the parameter file", masker(record)(text)))
    if command := next_search.next_command(record, advice, shown):
        parts += [tag("h3", "Follow the advice"), _where_to_run(record)]
        parts.append(markup.command("next-command", command))
    if parts:
        yield section("Advice", "", *parts, id="advice")


def _charts(record: Record, charts: Charts, figures: dict[str, Figure]) -> Iterator[Html]:
    """The sections that hold a chart. Each adds its figure to `figures`."""

    def panel(title: str, note: str, drawn: dict[str, Figure]) -> Html:
        figures.update(drawn)
        parts = []
        if any("allScores" in figure for figure in drawn.values()):
            parts.append(
                tag("button", "Show all scores", class_="all-scores", aria_pressed="false")
            )
        boxes = []
        for name, figure in drawn.items():
            size = f"height:{figure['layout']['height']}px"
            boxes.append(tag("div", id=name, class_="chart", style=size, tabindex=-1))
        return section(title, note, *parts, tag("div", *boxes, class_="grid"))

    history, top = record.history, []
    for index, name in enumerate(history.objectives if history.best else []):
        title = f"The front: {formatting.metric(record)} against {formatting.safe(record, name)}"
        note = "A trial is on the front if no other is as good in every objective."
        top.append(panel(title, note, {f"front-{index}": charts.front(name)}))
    if history.best:
        title = f"Best score against {spending.time_name(record)}"
        note = "Select a trial in any chart to mark it everywhere. With a mouse, drag to zoom."
        top.append(panel(title, note, {"progress": charts.progress()}))
    if any(len(trial.curve) > 1 or trial.parent is not None for trial in history.trials):
        title, note = "Learning curves", "Each line is a trial."
        if record.options.repeat:
            title, note = "Score over the repeats", "Each line is a trial's mean score so far."
        top.append(panel(title, note, {"curves": charts.curves()}))
    yield tag("div", *top, class_="row")
    if history.best:
        small = {
            f"parameter-{index}": charts.parameter(param)
            for index, param in enumerate(record.space.params)
            if any(param.name in trial.params for trial in history.results)
        }
        note = (
            "Ring: stopped, at its last report. Triangle: diverged. Cross: failed. "
            "A grey strip holds the trials that have no score on the axis."
        )
        if record.options.continues_models:
            note += " A score also depends on the model that the trial continued."
        yield panel("Score against each parameter", note, small)
    if any(trial.slot for trial in history.trials):
        note = "Each line is a trial, with a marker at its end."
        yield panel("Timeline", note, {"timeline": charts.timeline()})
