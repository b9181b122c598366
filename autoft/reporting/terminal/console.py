"""The lines that a search prints: its plan, and one for each trial."""

from collections.abc import Iterator, Sequence

from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import key
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, failures, spending, stops
from autoft.reporting.account.constraints import breach
from autoft.reporting.account.observations import dropped_line
from autoft.reporting.masking import masker
from autoft.reporting.terminal.layout import entry, score, table
from autoft.reporting.terminal.screen import Line
from autoft.search.divergence import Divergence
from autoft.search.policy import ADDED, RERUN
from autoft.search.warm_start import leaders


def plan(record: Record, shown: str) -> Iterator[Line]:
    options = record.options
    yield [(f"Tuning {facts.script(record)}", "bold"), f" in {formatting.printable(shown)}"]
    rows = [["parameter", "start", "range"]]
    for param in record.space.entries:
        rows.append(
            [param.name, formatting.brief(record, param.init), formatting.describe(record, param)]
        )
    yield from table(rows)
    yield entry("Score", _scoring(record))
    for name, words in record.recipe.commands.items():
        yield entry(name.title(), formatting.command(list(map(masker(record), words))))
    if options.repeat:
        listing = formatting.safe(record, " and ".join(options.repeat))
        yield entry(
            "Repeats", f"{listing}: a trial is the mean of {len(options.repeats)} trainings"
        )
    yield entry("Search", f"{options.tuning_strategy} + {options.evaluator}, seed {options.seed}")
    yield entry("Budget", spending.budget_limits(record))
    yield entry("Workers", _workers(record))
    if options.constraint:
        yield entry("Limits", formatting.safe(record, ", ".join(options.constraint)))
    if record.opened.earlier:
        yield entry("Earlier", _warm_start(record))
    for note in record.recipe.notes:
        yield entry("Script", formatting.safe(record, note))
    if record.sessions > 1:
        best = record.history.best
        lead = f"; the best is {score(best)} (trial {best.id})" if best else ""
        yield entry("Resumed", facts.state_counts(record) + lead)
    yield []


def event_lines(
    record: Record, batch: Sequence[events.Event], shown: str, width: int | None
) -> Iterator[Line]:
    """With no `width`, as in a pipe, each trial takes one line."""
    for event in batch:
        match event:
            case events.Ended():
                yield from _result(record, event, shown, width)
            case events.Named():
                yield entry("Score", _scoring(record))
            case events.Dropped():
                yield [(dropped_line(record, event.name, event.cause), "yellow")]
            case events.Shared():
                yield [(_sharing(record, event), "cyan")]
            case events.Retired() if not record.slots[event.slot_id].extra:
                place = formatting.slot_name(record, record.slots[event.slot_id], event.slot_id)
                reason = formatting.safe(record, event.reason)
                yield [(f"{place} takes no more trials: {reason}", "yellow")]


def _remarks(record: Record, trial: Trial, event: events.Ended, shown: str) -> Iterator[str]:
    if broken := breach(record, trial):
        yield f"it cannot win: {broken}"
    if (spread := facts.spread(record, trial)) is not None:
        yield f"standard deviation {formatting.number(spread, 3)}"
    for name, value in facts.other_objectives(record, trial).items():
        yield f"{name} {formatting.number(value)}"
    if ADDED in trial.notes:
        yield "added by you"
    has_diverged = Divergence(record.history).has_hit(trial)
    if trial.state == "stopped":
        yield stops.explanation(record, trial, has_diverged)
    elif trial.state == "failed":
        yield failures.error(record, trial)
        yield f"see {facts.log_path(shown, trial)}"
    elif has_diverged:
        yield "it diverged"
    elif event.reason:  # the trial has been queued again since
        yield formatting.safe(record, event.reason)
    if RERUN in trial.notes:
        yield f"a full training of stopped trial {trial.notes[RERUN]:.0f}"
    if trial.id == 0:
        yield "your starting values"
    elif trial is record.history.best:
        yield "new best"
    if trial.parent is not None:
        yield f"from trial {trial.parent}"


def _result(record: Record, event: events.Ended, shown: str, width: int | None) -> list[Line]:
    trial = record.history.trials[event.trial]
    style = ""
    if event.state == "failed":
        style = "red"
    elif trial is record.history.best and trial.id > 0:
        style = "bold green"
    shown_score = "" if event.score is None else formatting.number(event.score)
    seconds = formatting.duration(event.seconds or 0.0)
    head = (f"trial {trial.id:<3} {event.state:<8} {shown_score:<8} {seconds:>7}  ", style)
    remark = "; ".join(_remarks(record, trial, event, shown))
    settings = formatting.settings(record, trial.params)
    if width is None:
        return [[head, " ".join(settings), remark and f"  ({remark})"]]
    first, *more = formatting.wrapped(remark.split(), max(width - len(head[0]), 20)) or [""]
    return [
        [head, (first, style)],
        *([(" " * len(head[0]) + line, style)] for line in more),
        *([(" " * 10 + line, "dim")] for line in formatting.wrapped(settings, width - 10)),
    ]


def _sharing(record: Record, event: events.Shared) -> str:
    place = formatting.slot_name(record, record.slots[event.slot_id], event.slot_id)
    if event.trials:
        place += f" now runs {formatting.count(event.trials, 'trial')} at a time"
    return f"{place}: {event.reason}"


def _workers(record: Record) -> str:
    where, slots = "the CPU", [slot for slot in record.slots if not slot.extra]
    if any(slot.gpu for slot in record.slots):
        names = [formatting.slot_name(record, slot, n) for n, slot in enumerate(slots)]
        where = ", ".join(names if len(names) <= 8 else [*names[:8], "..."])
    if record.session.ranks:
        where += f", over {formatting.count(record.session.ranks, 'MPI rank')}"
    return f"{len(slots)} on {where}"


def _scoring(record: Record) -> str:
    name = record.metric or record.recipe.metric
    unnamed = "what the script reports" + ("" if record.named else ", or its last line of output")
    texts = [
        f"{formatting.safe(record, name) if name else unnamed}, {formatting.direction(record)}"
    ]
    for other, mode in record.history.objectives.items():
        texts.append(f"{formatting.safe(record, other)}, {formatting.better(mode)}")
    return "; ".join(texts)


def _warm_start(record: Record) -> str:
    space = record.space
    new = {key(params) for params in leaders(space, record.history.earlier)} - {key(space.initial)}
    if not new:
        return "--warm_start found no good trial that differs from your starting values"
    return f"trying {formatting.count(len(new), 'good configuration')} from --warm_start first"
