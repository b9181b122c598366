"""report.html: one file that opens offline."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path

from autoft.core.events import SPACE_USED_UP
from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import advice, console, facts, formatting
from autoft.reporting.charts import Charts, Figure, role
from autoft.reporting.confirmation import verdict_lines
from autoft.storage.atomic import write_text

ASSETS = Path(__file__).with_name("assets")
# The browser itself then refuses any request that the page might make.
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


class Html(str):
    """Markup. Any other text is escaped when it goes into a tag."""


def tag(name: str, *content: object, **attributes: object) -> Html:
    marks = "".join(f' {k.rstrip("_")}="{escape(str(v))}"' for k, v in attributes.items())
    inner = "".join(part if isinstance(part, Html) else escape(str(part)) for part in content)
    return Html(f"<{name}{marks}>{inner}</{name}>")


def write_page(record: Record, folder: Path, shown: str, running: bool = False) -> None:
    charts = Charts(record)
    figures: dict[str, Figure] = {}
    body = tag(
        "main",
        *_heading(record, shown, running),
        *_winner(record, shown),
        *_evidence(record, charts, figures),
        _section("All trials", "Click a heading to sort.", _trials(record)),
    )
    data = json.dumps({"figures": figures, "tips": charts.tips()}, separators=(",", ":"))
    data = data.replace("<", "\\u003c")
    page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<link rel="icon" href="data:,">
{tag("title", f"autoft: {facts.script(record)}")}
<style>{(ASSETS / "page.css").read_text("utf-8")}</style></head>
<body>{body}
<script type="application/json" id="data">{data}</script>
<script>{_plotly() if figures else ""}</script>
<script>{(ASSETS / "page.js").read_text("utf-8")}</script>
</body></html>
"""
    write_text(folder / "report.html", page)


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
        f"Budget: {facts.budget_limits(record)}.",
        class_="quiet",
    )
    if running:
        yield tag("p", "The search was still running when this page was written.", class_="notice")
    elif state != "finished" or (record.closed and record.closed.why == SPACE_USED_UP):
        yield tag("p", facts.why_ended(record, shown), class_="notice")


def _winner(record: Record, shown: str) -> Iterator[Html]:
    best, history = record.history.best, record.history
    if best is None:
        yield _section("No trial has finished", facts.state_counts(record), *_first_failure(record))
        return
    gain, start, saved = facts.gain(record), facts.baseline_score(record), facts.time_saved(record)
    used = formatting.duration(facts.time_used(record))
    cards = [
        (
            f"Best {formatting.metric(record)}",
            formatting.number(best.score or 0.0),
            f"trial {best.id}; {formatting.direction(record)}",
        ),
        ("Gain", facts.signed(gain), f"from {formatting.number(start)} at the start")
        if gain and start is not None
        else ("Gain", "unknown" if gain is None else "none", facts.gain_sentence(record)),
        ("Trials", str(len(history.results)), facts.state_counts(record)),
        (
            f"{facts.time_name(record)} used",
            used,
            f"early stopping saved about {formatting.duration(saved)}"
            if saved
            else f"in {formatting.duration(record.elapsed)} of wall time",
        ),
    ]
    boxes = [
        tag("div", tag("h3", name), tag("b", big), tag("p", note)) for name, big, note in cards
    ]
    yield tag("div", *boxes, class_="cards")
    rows = [
        [name, tag("td", tag("b", value)), first, console.describe(record, param)]
        for (name, value, first), param in zip(
            console.comparison(record, best), record.space.params, strict=True
        )
    ]
    heading, command = facts.retrain(record, best, shown)
    values = _section(
        "Best values",
        "",
        _table(["parameter", "best", "start", "range"], rows),
        tag("h3", heading),
        tag("pre", *(tag("span", word) for word in re.split("(?<= )", command)), id="retrain"),
    )
    yield tag("div", values, _importance(record), class_="pair")
    if verdict := verdict_lines(record):
        yield _section(
            "Is the gain real?", "", tag("p", tag("b", verdict[-1])), _list(verdict[:-1])
        )
    if tips := [*advice.advice(record, shown), *advice.caveats(record)]:
        yield _section("Advice", "", _list(tips))
    if best.parent is not None:
        note = "Each training went on from the model of the one above it."
        yield _section("The winner's chain", note, _trials(record, history.chain(best)))


def _first_failure(record: Record) -> Iterator[Html]:
    if trial := facts.first_failure(record):
        yield tag("h3", f"Trial {trial.id} failed: {formatting.safe(record, trial.reason)}")
        if lines := formatting.output_lines(record, trial.output):
            yield tag("pre", "\n".join(lines))
        yield tag("p", f"Its whole output is in {trial.folder}/log.txt.", class_="quiet")


def _importance(record: Record) -> Html:
    title, shares = "Which parameters mattered", advice.importance(record)
    if not shares:
        return _section(title, "", tag("p", advice.why_no_importance(record)))
    rows = [
        tag(
            "div",
            tag("span", formatting.printable(name)),
            tag("span", tag("i", style=f"width:{share:.1%}")),
            tag("span", f"{share:.0%}"),
            class_="share",
        )
        for name, share in sorted(shares.items(), key=lambda item: -item[1])
    ]
    return _section(title, "Shares of the score's variation, by the search's own model.", *rows)


def _evidence(record: Record, charts: Charts, figures: dict[str, Figure]) -> Iterator[Html]:
    """The sections that hold a chart. Each adds its figure to `figures`."""

    def chart(name: str, figure: Figure) -> Html:
        figures[name] = figure
        return tag("div", id=name, class_="chart")

    history = record.history
    top = []
    if history.best:
        title = f"Best score against {facts.time_name(record)}"
        note = "Each dot is a finished trial. Drag to zoom; double-click to see all."
        top.append(_section(title, note, chart("progress", charts.progress())))
    if any(len(trial.curve) > 1 for trial in history.trials):
        note = "A ring marks where a trial was stopped."
        top.append(_section("Learning curves", note, chart("curves", charts.curves())))
    yield tag("div", *top, class_="row")
    if history.results:
        small = [
            chart(f"parameter-{index}", charts.parameter(param))
            for index, param in enumerate(record.space.params)
            if any(param.name in trial.params for trial in history.results)
        ]
        note = "A ring is a stopped trial at its last report; a cross is a failed one."
        yield _section("Score against each parameter", note, tag("div", *small, class_="grid"))
    if history.best:
        note = "Each line is one trial."
        yield _section("Parallel coordinates", note, chart("parallel", charts.parallel()))
    if any(trial.slot for trial in history.trials):
        yield _section("Timeline", "", chart("timeline", charts.timeline()))


def _trials(record: Record, chain: Sequence[Trial] = ()) -> Html:
    names, chained = record.space.names, record.options.continues_models

    def cell(text: object, key: object) -> Html:
        numeric = isinstance(key, int | float) and not isinstance(key, bool)
        return tag("td", text, **{"data-sort": key}) if numeric else tag("td", text)

    def row(trial: Trial) -> Iterator[Html]:
        kind = role(record, trial)
        yield cell(trial.id, trial.id)
        yield tag("td", tag("span", kind, class_=f"pill {kind.split()[0]}"))
        yield cell("" if trial.score is None else formatting.number(trial.score), trial.score)
        for name in names:
            value = trial.params.get(name, "")
            yield cell(formatting.brief(record, value), value)
        if chained:
            yield cell("" if trial.parent is None else trial.parent, trial.parent)
        yield cell(len(trial.curve), len(trial.curve))
        yield cell(formatting.duration(trial.seconds) if trial.seconds else "", trial.seconds)
        reason, lines = (
            formatting.safe(record, trial.reason),
            formatting.output_lines(record, trial.output),
        )
        details = tag("details", tag("summary", reason), tag("pre", "\n".join(lines)))
        yield tag("td", details if lines else reason)

    columns = ["trial", "state", formatting.metric(record), *map(formatting.printable, names)]
    columns += [*(["parent"] * chained), "reports", "time", "reason"]
    if chain:
        return _table(columns, map(row, chain), id="chain")
    buttons = [tag("button", column) for column in columns]
    return _table(buttons, map(row, record.history.trials), id="trials")


def _table(columns: Sequence[str], rows: Iterable[Iterable[str]], **attributes: str) -> Html:
    """A cell is text, or a whole `td`."""
    head = tag("thead", tag("tr", *(tag("th", column) for column in columns)))
    lines = [tag("tr", *(c if isinstance(c, Html) else tag("td", c) for c in row)) for row in rows]
    return tag("div", tag("table", head, tag("tbody", *lines), **attributes), class_="scroll")


def _list(items: Iterable[str]) -> Html:
    return tag("ul", *(tag("li", item) for item in items))


def _section(title: str, note: str, *content: Html) -> Html:
    return tag(
        "section", tag("h2", title), tag("p", note, class_="quiet") if note else "", *content
    )
