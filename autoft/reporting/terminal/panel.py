"""The overview that the live view and `autoft status` show."""

import math
from collections.abc import Iterator

from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, failures, spending
from autoft.reporting.account.gain import gain
from autoft.reporting.terminal.layout import paragraph
from autoft.reporting.terminal.screen import Line
from autoft.search import budget

LEADERS = 3
INDENT = " " * 9  # the width of a label
SPARK = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 12


def panel(
    record: Record, shown: str, now: float, running: bool, width: int, height: int = 10**6
) -> list[Line]:
    """To fit the height, it first drops lines of parameter values, and then workers."""
    head = list(_budget(record, now, running, width))
    for value_lines in (6, 3, 2, 1, 0):
        workers = list(_workers(record, now, width, value_lines)) if running else []
        rest = [*_leaders(record, width, value_lines), *_last_failure(record, shown, width)]
        if len(head + workers + rest) <= height:
            return head + workers + rest
    room = max(height - len(head + rest) - 1, 0)
    return [*head, *workers[:room], [(f"and {len(workers) - room} more", "dim")], *rest]


def progress(record: Record, trial: Trial, now: float) -> float | None:
    """How far a running trial is, by its own count where it has one, else by the usual time."""
    if trial.curve and trial.curve[-1].total:
        return min(trial.curve[-1].progress / trial.curve[-1].total, 1.0)
    full = budget.training_seconds(record.history)
    if not full or now - trial.started > 1.5 * full:  # overdue
        return None
    return min(max(now - trial.started, 0.0) / full, 0.99)


def _budget(record: Record, now: float, running: bool, width: int) -> Iterator[Line]:
    share, left = spending.share_spent(record, now), spending.time_left(record, now)
    times = formatting.duration(now)
    if running and left is not None:
        times += f", about {formatting.duration(left)} left"
    yield [("Budget   ", "cyan"), *_bar(share, min(width - 45, 35)), f" {share:4.0%}  {times}"]
    yield [("Trials   ", "cyan"), facts.state_counts(record)]


def _workers(record: Record, now: float, width: int, value_lines: int) -> Iterator[Line]:
    busy = {t.slot_id: t for t in list(record.history.open.values()) if t.state == "running"}
    shown = record.open_slots.keys() | busy.keys()
    places = {
        n: formatting.slot_name(record, slot, n)
        for n, slot in enumerate(record.slots)
        if n in shown
    }
    for slot_id, place in places.items():
        label = (place.ljust(max(8, *map(len, places.values()))) + " ", "cyan")
        if (trial := busy.get(slot_id)) is None:
            yield [label, _idle(record, slot_id)]
            continue
        share = progress(record, trial, now)
        yield [
            label,
            f"trial {trial.id:<4} ",
            *_bar(share or 0.0, 14),
            "     " if share is None else f" {share:4.0%}",
            f" {formatting.duration(max(now - trial.started, 0.0)):>7}  ",
            (_sparkline([report.score for report in trial.curve]), "magenta"),
            f" {formatting.number(trial.curve[-1].score)}" if trial.curve else "",
        ]
        for line in _values(record, trial, width - len(INDENT), value_lines):
            yield [INDENT, (line, "dim")]


def _idle(record: Record, slot_id: int) -> tuple[str, str]:
    if slot_id in record.retired:
        return f"retired: {formatting.safe(record, record.retired[slot_id])}", "yellow"
    return "idle", "dim"


def _leaders(record: Record, width: int, value_lines: int) -> Iterator[Line]:
    leaders = facts.leaders(record, LEADERS)
    if leaders:
        yield []
        yield [
            ("Leaders  ", "cyan"),
            f"by {formatting.metric(record)}, {formatting.direction(record)}",
        ]
    for trial in leaders:
        style = "bold green" if trial is leaders[0] else ""
        label = f"{f'#{trial.id}':>7}  {formatting.number(trial.score or 0.0):<8} "
        first, *rest = _values(record, trial, width - len(label), max(value_lines, 1))
        yield [(label, style), (first, "dim")]
        for line in rest:
            yield [" " * len(label), (line, "dim")]
    if leaders:
        found = gain(record)
        yield from paragraph(found.sentence, width, INDENT)
        if found.verdict:
            yield from paragraph(found.verdict, width, INDENT)


def _last_failure(record: Record, shown: str, width: int) -> Iterator[Line]:
    for trial in failures.failed(record)[-1:]:
        text = f"trial {trial.id}: {failures.error(record, trial)}"
        first, *more = formatting.wrapped(text.split(), width - len(INDENT))
        yield [("Failed   ", "red"), first]
        yield from ([INDENT, line] for line in more)
        yield [INDENT, (facts.log_path(shown, trial), "dim")]


def _values(record: Record, trial: Trial, width: int, value_lines: int) -> list[str]:
    lines = formatting.wrapped(formatting.settings(record, trial.params), width - 2)
    if 0 < value_lines < len(lines):
        lines[value_lines - 1] += " …"
    return lines[:value_lines]


def _bar(share: float, width: int) -> Line:
    done = round(share * width)
    return [("━" * done, "green"), ("─" * (width - done), "dim")]


def _sparkline(scores: list[float]) -> str:
    """The whole curve, subsampled so that its last score is kept."""
    scores = [score for score in scores if math.isfinite(score)]
    scores = scores[:: -max(math.ceil(len(scores) / SPARK_WIDTH), 1)][::-1]
    low, high = min(scores, default=0.0) / 2, max(scores, default=0.0) / 2  # halves cannot overflow
    return "".join(SPARK[round((s / 2 - low) / (high - low or 1) * 7)] for s in scores)
