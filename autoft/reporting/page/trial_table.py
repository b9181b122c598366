"""The page's table of trials. The page's script also reads a trial's details from its row."""

from collections.abc import Iterator, Sequence

from autoft.core.record import Record
from autoft.core.space import is_number
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, failures, stops
from autoft.reporting.account.constraints import breach
from autoft.reporting.page import markup
from autoft.reporting.page.markup import Html, tag
from autoft.search.divergence import diverged
from autoft.search.policy import ADDED, RERUN

METRIC_COLUMNS = 12  # trials.csv has them all


def trial_table(
    record: Record, trials: Sequence[Trial], shown: str, running: bool, id: str
) -> Html:
    best_first = "descending" if record.history.mode == "max" else "ascending"
    headings = [_heading("trial"), _heading("state")]
    headings.append(_heading(formatting.metric(record), data_first=best_first))
    headings += [
        _heading(formatting.printable(name), class_="param") for name in facts.names(record)
    ]
    if record.options.continues_models:
        headings.append(_heading("parent"))
    headings += [_heading("reports"), _heading("time")]
    metrics = facts.metric_names(record)[:METRIC_COLUMNS]
    headings += [_heading(formatting.safe(record, name)) for name in metrics]
    headings.append(tag("th", "notes"))
    gone = diverged(record.history)
    rows = [
        tag(
            "tr",
            *_cells(record, t, running, metrics),
            tag("td", *_notes(record, t, shown, t in gone)),
            data_trial=t.id,
        )
        for t in trials
    ]
    return markup.table(headings, rows, id=id, class_="trials", style=_widths(record, metrics))


def _widths(record: Record, metrics: list[str]) -> str:
    """Each row is a grid of its own, with its notes below, so the columns need set widths."""
    lengths = [6, 15, max(len(formatting.metric(record)), 8)]
    for param in record.entries:
        values = param.values or [1.23e-10]
        longest = max(len(formatting.brief(record, value)) for value in values)
        lengths.append(min(max(len(param.name), longest), 30))
    lengths += [7] * (3 if record.options.continues_models else 2)
    lengths += [min(max(len(name), 8), 30) for name in metrics]
    return "--columns:" + " ".join(f"minmax({(length + 2) * 8}px, 1fr)" for length in lengths)


def output(record: Record, trial: Trial, summary: str) -> Html:
    """A failure's last lines, folded."""
    lines = formatting.output_lines(record, trial.output)
    if not lines:
        return Html()
    return tag("details", tag("summary", summary), tag("pre", "\n".join(lines)))


def _heading(name: str, **attributes: str) -> Html:
    return tag("th", tag("button", name), **attributes)


def _cells(record: Record, trial: Trial, running: bool, metrics: list[str]) -> Iterator[Html]:
    role = facts.role(record, trial, running)
    yield _cell(markup.trial_link(trial.id, trial.id), trial.id)
    yield tag("td", tag("span", role, class_=f"pill {role.split()[0]}"))
    yield _cell("" if trial.score is None else formatting.number(trial.score), trial.score)
    params = trial.params
    for name in facts.names(record):
        value = params.get(name, "")
        yield _cell(formatting.brief(record, value), value)
    if record.options.continues_models:
        parent = "" if trial.parent is None else markup.trial_link(trial.parent, trial.parent)
        yield _cell(parent, trial.parent)
    yield _cell(len(trial.curve), len(trial.curve))
    yield _cell(formatting.duration(trial.seconds) if trial.seconds else "", trial.seconds)
    for score in map(trial.metrics.get, metrics):
        yield _cell("" if score is None else formatting.number(score), score)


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
        if rerun := facts.rerun_of(record, trial):
            yield tag("p", "Trained again as ", markup.trial_link(rerun.id))
    if broken := breach(record, trial):
        yield tag("p", f"It cannot win: {broken}")
    if not trial.in_space:
        yield tag("p", "It ran before the space was changed, and lies outside the new one")
    if ADDED in trial.notes:
        yield tag("p", "You added it")
    if RERUN in trial.notes:
        yield tag("p", "A full training of stopped ", markup.trial_link(int(trial.notes[RERUN])))
