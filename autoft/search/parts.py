"""A trial as a list of commands with one result.

For each repeat it has a training and, with `--eval`, an evaluation of that training's model.
Each command that works goes into the journal, so none runs twice.
"""

import statistics
from collections.abc import Collection
from dataclasses import asdict, replace

from autoft.core import events, repeats
from autoft.core.job import Exited
from autoft.core.record import Record
from autoft.core.trial import EVAL, EVALUATION, TEST, TRAIN, Part, Trial


def has_several(record: Record) -> bool:
    return bool(record.options.eval or record.options.repeat)


def folder_of(record: Record, trial: Trial, part: Part) -> str:
    names = [trial.folder, repeats.label(record.options.repeats[part.repeat])]
    return "/".join(filter(None, [*names, "" if part.command == TRAIN else part.command]))


def next_part(record: Record, trial: Trial, running: Collection[Part]) -> Part | None:
    """An evaluation first, since its score may spare the other repeats."""
    count = len(record.options.repeats)
    trained = [repeat for repeat in range(count) if Part(repeat, TRAIN) in trial.parts]
    due = [Part(repeat, EVAL) for repeat in trained if record.options.eval]
    due += [Part(repeat, TRAIN) for repeat in range(count)]
    return next((part for part in due if part not in trial.parts and part not in running), None)


def scores(record: Record, trial: Trial) -> list[float]:
    """Of the first repeats, as far as none is missing: all trials are compared on the same ones."""
    found = []
    for repeat in range(len(record.options.repeats)):
        run = trial.parts.get(Part(repeat, EVAL if record.options.eval else TRAIN))
        if run is None or run.score is None:
            break
        found.append(run.score)
    return found


def ran(trial: Trial, part: Part, result: Exited) -> events.Ran:
    kept = {name: getattr(result, name) for name in ("source", "model", "checkpoint", "metrics")}
    kept["observed"] = asdict(result.observed) if result.observed and part.command == TRAIN else {}
    return events.Ran(trial.id, *part, result.score, result.seconds, reason=result.reason, **kept)


def cut_short(trial: Trial, part: Part, result: Exited, stop_reason: str) -> events.Ended:
    """The trial's end, where one of its commands has failed or was stopped."""
    reason = f"{EVALUATION}: {result.reason}" if part.command == EVAL else result.reason
    return events.Ended(
        trial.id,
        "stopped" if result.stopped else "failed",
        reason=stop_reason if result.stopped else reason,
        output=result.output,
        saved=result.saved,
        model=result.model and trial.folder,  # it is never published, only removed
        observed=ran(trial, part, result).observed,
        log=result.folder,
    )


def ended(record: Record, trial: Trial, event: events.Ended) -> events.Ended:
    """`event` says how the trial ends. This adds what its commands have given."""
    done = [run for _, run in sorted(trial.parts.items())]
    trainings = [run for run in done if run.command == TRAIN]
    event = replace(event, seconds=(event.seconds or 0.0) + sum(run.seconds for run in done))
    if trainings:
        saved, first = any(run.model for run in trainings), trainings[0]
        model = trial.folder if record.options.repeat else first.model
        checkpoint = None if record.options.repeat else first.checkpoint
        if saved:
            event = replace(event, saved=True, model=model, checkpoint=checkpoint)
        event = replace(event, observed=first.observed)
    if event.state != "finished":
        return event
    by_name: dict[str, dict[int, float]] = {}
    for run in [*trainings, *(run for run in done if run.command == EVAL)]:
        for name, value in run.metrics.items():
            by_name.setdefault(name, {})[run.repeat] = value
    own = scores(record, trial)
    metrics = {n: statistics.fmean(x.values()) for n, x in by_name.items() if len(x) == len(own)}
    source = f"the mean of {len(own)} repeats" if len(own) > 1 else f"--eval, {done[0].source}"
    return replace(event, score=statistics.fmean(own), metrics=metrics, source=source)


def ignored_repeat(record: Record, trial: Trial) -> str | None:
    """A name whose values all gave the baseline the very same model."""
    rows = record.options.repeats
    trainings = [trial.parts[Part(repeat, TRAIN)] for repeat in range(len(rows))]
    marks = [run.observed.get("marks", {}) for run in trainings]
    if not ({"weights", "files"} & marks[0].keys() or len(marks[0].get("scores", [])) > 1):
        return None  # one coarse score may well come twice
    results = list(zip(marks, scores(record, trial), strict=True))
    for name in rows[0]:
        firsts = [results[rows.index(row | {name: rows[0][name]})] for row in rows]
        if firsts == results:
            return name
    return None


def tests_due(record: Record) -> list[tuple[Trial, Part]]:
    """For the winner and the baseline. One that has failed is tried again."""
    history = record.history
    if not (record.options.test and history.best):
        return []
    return [
        (trial, part)
        for trial in dict.fromkeys([history.best, history.trials[0]])
        for part in (Part(repeat, TEST) for repeat in range(len(record.options.repeats)))
        if trial.state == "finished" and (trial.model or not trial.saved)
        if part not in trial.parts or trial.parts[part].score is None
    ]
