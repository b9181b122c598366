"""The lines that a search prints: its plan, one for each trial, and its summary."""

from collections.abc import Iterator, Sequence

from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import key
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, failures, stops
from autoft.reporting.account.caveats import caveats
from autoft.reporting.account.confirmation import verdict_lines
from autoft.reporting.account.constraints import breach, none_met
from autoft.reporting.account.observations import dropped_line
from autoft.reporting.masking import masker
from autoft.reporting.terminal.screen import Line
from autoft.search.policy import ADDED, RERUN
from autoft.search.warm_start import leaders

OUTPUT_LINES = 20
ERRORS_SHOWN = 5


def plan(record: Record, shown: str) -> Iterator[Line]:
    options = record.options
    yield [(f"Tuning {facts.script(record)}", "bold"), f" in {formatting.printable(shown)}"]
    rows = [["parameter", "start", "range"]]
    for param in record.space.entries:
        rows.append(
            [param.name, formatting.brief(record, param.init), formatting.describe(record, param)]
        )
    yield from _table(rows)
    yield _entry("Score", _scoring(record))
    for name, words in record.recipe.commands.items():
        yield _entry(name.title(), formatting.command(list(map(masker(record), words))))
    if options.repeat:
        listing = formatting.safe(record, " and ".join(options.repeat))
        yield _entry(
            "Repeats", f"{listing}: a trial is the mean of {len(options.repeats)} trainings"
        )
    yield _entry("Search", f"{options.tuning_strategy} + {options.evaluator}, seed {options.seed}")
    yield _entry("Budget", facts.budget_limits(record))
    yield _entry("Workers", _workers(record))
    if options.constraint:
        yield _entry("Limits", formatting.safe(record, ", ".join(options.constraint)))
    if record.opened.earlier:
        yield _entry("Earlier", _warm_start(record))
    for note in record.recipe.notes:
        yield _entry("Script", formatting.safe(record, note))
    if record.sessions > 1:
        best = record.history.best
        lead = f"; the best is {_score(best)} (trial {best.id})" if best else ""
        yield _entry("Resumed", facts.state_counts(record) + lead)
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
                yield _entry("Score", _scoring(record))
            case events.Dropped():
                yield [(dropped_line(record, event.name, event.cause), "yellow")]
            case events.Shared():
                yield [(_sharing(record, event), "cyan")]
            case events.Retired() if not record.slots[event.slot_id].extra:
                place = formatting.slot_name(record, record.slots[event.slot_id], event.slot_id)
                reason = formatting.safe(record, event.reason)
                yield [(f"{place} takes no more trials: {reason}", "yellow")]


def summary(record: Record, shown: str, width: int | None) -> Iterator[Line]:
    history, best = record.history, record.history.best
    spent = f"{formatting.duration(facts.time_used(record))} of {facts.time_name(record)}"
    if saved := facts.time_saved(record):
        spent += f"; early stopping saved about {formatting.duration(saved)}"
    yield []
    yield [facts.why_ended(record, shown)]
    if history.results:
        trials = formatting.count(len(history.results), "trial")
        yield [f"{trials} in {formatting.duration(record.elapsed)}: {facts.state_counts(record)}."]
        yield [f"They took {spent}."]
    if record.controls:
        seconds = formatting.duration(sum(control.seconds for control in record.controls))
        yield [f"{formatting.count(len(record.controls), 'control')} of the values took {seconds}."]
    if best:
        yield []
        yield from _winner(record, best, shown)
    for sentence in [*verdict_lines(record), *caveats(record)]:
        yield from _paragraph(sentence, width)
    if best:  # otherwise the errors go to stderr
        yield from _failures(record, "Failures", failures.groups(record), shown, width)
    yield []
    if record.has_best_model:
        yield _entry("Model", facts.path(shown, "best_model"))
    if best:
        yield _entry("Retrain", formatting.command(["autoft", "retrain", shown]))
        yield _entry("Values", facts.path(shown, "best_params.yaml"))
        for file in record.recipe.best_files(shown):
            yield _entry("", formatting.printable(file))
    yield _entry("Report", facts.path(shown, "report.html"))
    if best:
        yield from _advice(record, shown, width)
        heading, command = facts.retrain(record, best, shown)
        yield []
        yield [(f"{heading}:", "bold")]
        yield [f"  {command}"]


def failure(record: Record, shown: str) -> Iterator[Line]:
    """The script's own errors, where nothing finished. The baseline's is shown in full."""
    if record.history.best:
        return
    if nearest := none_met(record):
        yield [(nearest, "bold red")]
        return
    groups = sorted(failures.groups(record), key=lambda group: group.trials[0].id)
    if groups:
        trial = groups[0].trials[0]
        reason = formatting.safe(record, trial.reason)
        yield [(f"No trial finished. Trial {trial.id} failed: {reason}", "bold red")]
        for line in formatting.output_lines(record, trial.output)[-OUTPUT_LINES:]:
            yield [("  | ", "dim"), line]
        if trial.id in record.observed and record.observed[trial.id].question:
            resume = formatting.command(["autoft", "resume", shown])
            yield [
                f"Give your answer to `{resume}`. A trial that ran to its end is not trained again."
            ]
        yield [f"Its whole output is in {facts.log_path(shown, trial)}"]
        yield from _failures(record, "Other failures", groups[1:], shown, None)
    elif facts.state(record, running=False) == "finished":
        yield [("No trial finished within the budget.", "bold red")]


def _failures(
    record: Record, title: str, groups: Sequence[failures.Group], shown: str, width: int | None
) -> Iterator[Line]:
    if groups:
        yield []
        yield [(title, "bold")]
    for group in groups[:ERRORS_SHOWN]:
        first = group.trials[0]
        yield from _paragraph(f"{group.heading}: {failures.error(record, first)}", width, "  - ")
        if group.shared:
            yield from _paragraph(group.shared, width, "    ")
        yield [(f"    Log: {facts.log_path(shown, first)}", "dim")]
    if rest := groups[ERRORS_SHOWN:]:
        yield [f"  - {formatting.count(len(rest), 'other error')}: see the report."]


def _advice(record: Record, shown: str, width: int | None) -> Iterator[Line]:
    from autoft.reporting.account import advice  # these load numpy
    from autoft.reporting.files import next_search  # these load numpy

    tips = [tip.text for tip in advice.advice(record)] + advice.not_known(record)
    if not tips:
        return
    yield []
    yield [("Advice", "bold")]
    for text in tips:
        yield from _paragraph(text, width, "  - ")
    if command := next_search.next_command(record, shown):
        yield []
        yield [("Follow the advice:", "bold")]
        yield [f"  {command}"]


def _winner(record: Record, best: Trial, shown: str) -> Iterator[Line]:
    headline = f"Best {formatting.metric(record)}: {_score(best)}"
    yield [(headline, "bold green"), f" (trial {best.id}; {formatting.direction(record)})"]
    if (spread := facts.spread(record, best)) is not None:
        scores = ", ".join(map(formatting.number, facts.repeat_scores(record, best)))
        deviation = formatting.number(spread, 3)
        yield [f"That is the mean of {scores}, with a standard deviation of {deviation}."]
    if record.history.picked:
        yield ["You have picked it."]
    yield from ([line] for line in facts.test_lines(record, shown))
    yield [facts.gain_sentence(record)]
    confirm = formatting.command(["autoft", "confirm", shown])
    yield from ([warning] for warning in facts.gain_warnings(record, confirm))
    yield from _table([["parameter", "best", "start"], *facts.comparison(record, best)])
    if record.history.objectives:
        yield []
        yield [("The front", "bold"), ": no other trial is as good in every objective"]
        yield from _table(front_rows(record))
        yield [f"To choose another winner: {formatting.command(['autoft', 'pick', shown])} TRIAL"]
        yield []


def front_rows(record: Record) -> list[list[str]]:
    """With a row of headings."""
    names = [formatting.safe(record, name) for name in record.history.objectives]
    rows = [["trial", formatting.metric(record), *names, "values"]]
    for trial in record.history.front:
        figures = map(formatting.number, facts.other_objectives(record, trial).values())
        values = " ".join(formatting.settings(record, trial.params))
        rows.append([str(trial.id), _score(trial), *figures, values])
    return rows


def _remarks(record: Record, trial: Trial, event: events.Ended, shown: str) -> Iterator[str]:
    if broken := breach(record, trial):
        yield f"it cannot win: {broken}"
    if (spread := facts.spread(record, trial)) is not None:
        yield f"standard deviation {formatting.number(spread, 3)}"
    for name, value in facts.other_objectives(record, trial).items():
        yield f"{name} {formatting.number(value)}"
    if ADDED in trial.notes:
        yield "added by you"
    if trial.state == "stopped":
        yield stops.explanation(record, trial)
    elif trial.state == "failed":
        yield failures.error(record, trial)
        yield f"see {facts.log_path(shown, trial)}"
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
    score = "" if event.score is None else formatting.number(event.score)
    seconds = formatting.duration(event.seconds or 0.0)
    head = (f"trial {trial.id:<3} {event.state:<8} {score:<8} {seconds:>7}  ", style)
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


def _paragraph(text: str, width: int | None, bullet: str = "") -> Iterator[Line]:
    """Broken between words on a terminal."""
    lines = [text]
    if width:
        lines = formatting.wrapped(text.split(" "), width - len(bullet))
    for index, line in enumerate(lines):
        yield [" " * len(bullet) if index else bullet, line]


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
    unnamed = "what the script reports" if record.named else "the last line of the output"
    texts = [
        f"{formatting.safe(record, name) if name else unnamed}, {formatting.direction(record)}"
    ]
    for other, mode in record.history.objectives.items():
        better = "higher" if mode == "max" else "lower"
        texts.append(f"{formatting.safe(record, other)}, {better} is better")
    return "; ".join(texts)


def _warm_start(record: Record) -> str:
    space = record.space
    new = {key(params) for params in leaders(space, record.history.earlier)} - {key(space.initial)}
    if not new:
        return "--warm_start found no good trial that differs from your starting values"
    return f"trying {formatting.count(len(new), 'good configuration')} from --warm_start first"


def _score(trial: Trial) -> str:
    return "-" if trial.score is None else formatting.number(trial.score)


def _entry(label: str, text: str) -> Line:
    return [(f"{label:<9}", "cyan"), text]


def _table(rows: list[list[str]]) -> Iterator[Line]:
    rows = [list(map(formatting.printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for index, row in enumerate(rows):
        text = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield [(f"  {text.rstrip()}", "" if index else "dim")]
