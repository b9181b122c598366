"""The page's table of trials. The page's script also reads a trial's details from its row."""

from collections.abc import Iterator, Sequence

from autoft.core.constraint import folded, value_in
from autoft.core.record import Record
from autoft.core.space import is_number
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, failures, spending, stops
from autoft.reporting.account.constraints import breach
from autoft.reporting.page import markup
from autoft.reporting.page.markup import Html, tag
from autoft.search.policy import ADDED, RERUN

METRIC_COLUMNS = 12  # trials.csv has them all
BEST_FIRST = {"max": "descending", "min": "ascending"}


def trial_table(
    record: Record,
    diverged: set[Trial],
    trials: Sequence[Trial],
    shown: str,
    running: bool,
    id: str,
    sortable: bool,
) -> Html:
    metrics, rows = _metrics(record), []
    for trial in trials:
        notes = tag("td", *_notes(record, trial, shown, trial in diverged))
        rows.append(tag("tr", *_cells(record, trial, running, metrics), notes, data_trial=trial.id))
    headings = []
    for name, attributes in _columns(record, metrics):
        text = formatting.safe(record, name)
        headings.append(tag("th", tag("button", text) if sortable else text, **attributes))
    style = f"--columns:{len(headings) - 1}"  # beside the trial's number
    headings.append(tag("th", "notes", hidden=""))
    return markup.table(headings, rows, id=id, class_="trials", style=style)


def _columns(record: Record, metrics: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each name, with its heading's attributes. A trial's panel shows the "detail" columns."""
    yield from [("trial", {}), ("state", {})]
    yield formatting.metric(record), {"data_first": BEST_FIRST[record.history.mode]}
    for name, mode in record.history.objectives.items():
        yield name, {"data_first": BEST_FIRST[mode], "class_": "detail"}
    for name in facts.names(record):
        yield name, {"class_": "detail"}
    if record.options.continues_models:
        yield "parent", {"class_": "detail"}
    for name in ("repeats" if record.options.repeat else "reports", "time", *metrics):
        yield name, {}


def _metrics(record: Record) -> list[str]:
    """The other metrics, but for the objectives, which stand beside the score."""
    objectives = set(map(folded, record.history.objectives))
    names = [name for name in facts.metric_names(record) if folded(name) not in objectives]
    return names[:METRIC_COLUMNS]


def output(record: Record, trial: Trial, summary: str) -> Html:
    """A failure's last lines, folded."""
    lines = formatting.output_lines(record, trial.output)
    if not lines:
        return Html()
    return tag("details", tag("summary", summary), tag("pre", "\n".join(lines)))


def _cells(record: Record, trial: Trial, running: bool, metrics: list[str]) -> Iterator[Html]:
    category = facts.category(record, trial, running)
    yield _cell(markup.trial_link(trial.id, trial.id), trial.id)
    yield tag("td", tag("span", category, class_=f"pill {category.split()[0]}"))
    yield _score_cell(trial.score)
    for name in record.history.objectives:
        yield _score_cell(value_in(trial.metrics, name))
    params = trial.params
    for name in facts.names(record):
        value = params.get(name, "")
        yield _cell(formatting.brief(record, value), value)
    if record.options.continues_models:
        parent = "" if trial.parent is None else markup.trial_link(trial.parent, trial.parent)
        yield _cell(parent, trial.parent)
    yield _cell(len(trial.curve), len(trial.curve))
    yield _cell(formatting.duration(trial.seconds) if trial.seconds else "", trial.seconds)
    for name in metrics:
        yield _score_cell(trial.metrics.get(name))


def _score_cell(score: float | None) -> Html:
    return _cell("" if score is None else formatting.number(score), score)


def _cell(text: object, sort_key: object) -> Html:
    return tag("td", text, data_sort=sort_key) if is_number(sort_key) else tag("td", text)


def _notes(record: Record, trial: Trial, shown: str, has_diverged: bool) -> Iterator[Html]:
    if has_diverged and trial.state == "finished":
        yield tag("p", "It diverged")
    if trial.state == "failed":
        yield tag("p", failures.error(record, trial))
        yield markup.quiet(f"Log: {facts.log_path(shown, trial)}")
        yield output(record, trial, "Last lines")
    if trial.state == "stopped":
        yield tag("p", f"Stopped {stops.explanation(record, trial, has_diverged)}")
        if rerun := spending.rerun_of(record, trial):
            yield tag("p", "Trained again as ", markup.trial_link(rerun.id))
    if broken := breach(record, trial):
        yield tag("p", f"It cannot win: {broken}")
    if not trial.in_space:
        yield tag("p", "It ran before the space was changed, and lies outside the new one")
    if ADDED in trial.notes:
        yield tag("p", "You added it")
    if RERUN in trial.notes:
        yield tag("p", "A full training of stopped ", markup.trial_link(int(trial.notes[RERUN])))
