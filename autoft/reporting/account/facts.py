"""Small facts about a search and its trials, which need no numerics."""

import math
import os
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from autoft.core import events
from autoft.core.constraint import value_in
from autoft.core.record import Record
from autoft.core.space import Param, Value
from autoft.core.trial import EVALUATION, TEST, Part, Trial
from autoft.reporting import formatting
from autoft.search import parts


def script(record: Record) -> str:
    return formatting.safe(record, record.opened.request["script"])


def names(record: Record) -> list[str]:
    """Of the searched parameters, then of the formulas, then of those that were removed."""
    return [param.name for param in record.entries]


def metric_names(record: Record) -> list[str]:
    """Of the other metrics, in the order in which they first came."""
    return list(dict.fromkeys(name for trial in record.history.results for name in trial.metrics))


def values(param: Param, trials: Sequence[Trial]) -> list[Value]:
    """A parameter's values in those of the trials that use it."""
    return [params[param.name] for trial in trials if param.name in (params := trial.params)]


def last_score(trial: Trial) -> float | None:
    """A trial's score, or else its last report if that is finite."""
    if trial.score is not None or not trial.curve:
        return trial.score
    return trial.curve[-1].score if math.isfinite(trial.curve[-1].score) else None


def comparable_score(record: Record, trial: Trial) -> float | None:
    """With --eval, reports are of another metric than scores."""
    return trial.score if record.history.curve_mode else last_score(trial)


def repeat_scores(record: Record, trial: Trial) -> list[float]:
    return parts.scores(record, trial) if record.options.repeat else []


def spread(record: Record, trial: Trial) -> float | None:
    """The standard deviation over a finished trial's repeats."""
    scores = repeat_scores(record, trial)
    return statistics.stdev(scores) if trial.score is not None and len(scores) > 1 else None


def test_score(record: Record, trial: Trial) -> float | None:
    runs = [trial.parts.get(Part(repeat, TEST)) for repeat in range(len(record.options.repeats))]
    scores = [ran.score for ran in runs if ran and ran.score is not None]
    return statistics.fmean(scores) if len(scores) == len(runs) else None


def test_lines(record: Record, shown: str) -> list[str]:
    best, lines = record.history.best, []
    if not (record.options.test and best):
        return []
    for trial in dict.fromkeys([best, record.history.trials[0]]):
        who = "the winner" if trial is best else "your starting values"
        failed = [ran for ran in trial.parts.values() if ran.reason]
        if (score := test_score(record, trial)) is not None:
            own = formatting.number(trial.score or 0.0)
            lines.append(f"Test score of {who}: {formatting.number(score)} (validation: {own}).")
        elif failed:
            folder = parts.folder_of(record, trial, Part(failed[0].repeat, TEST))
            why = formatting.safe(record, failed[0].reason)
            lines.append(f"The test of {who} failed: {why}; see {path(shown, f'{folder}/log.txt')}")
        elif trial is best:
            resume = formatting.command(["autoft", "resume", shown])
            lines.append(f"The winner has not been tested. To test it, run: {resume}")
    return lines


def other_objectives(record: Record, trial: Trial) -> dict[str, float]:
    values = {name: value_in(trial.metrics, name) for name in record.history.objectives}
    return {formatting.safe(record, name): x for name, x in values.items() if x is not None}


def comparison(record: Record, best: Trial) -> Iterator[list[str]]:
    """Each parameter's name, its best value and its starting one."""
    sides = best.params, record.history.trials[0].params
    for name in names(record):
        values = [formatting.brief(record, side[name]) if name in side else "-" for side in sides]
        yield [formatting.printable(name), *values]


def state_counts(record: Record) -> str:
    states = Counter(trial.state for trial in record.history.results)
    counts = [f"{states[s]} {s}" for s in ("finished", "stopped", "failed") if states[s]]
    return ", ".join(counts) or "no trial has ended"


def leaders(record: Record, most: int) -> list[Trial]:
    finished = [trial for trial in record.history.results if record.history.can_win(trial)]
    finished.sort(
        key=lambda t: (t is record.history.best, record.history.signed_score(t)), reverse=True
    )
    return finished[:most]


def best_so_far(record: Record) -> list[Trial]:
    """The trials that were the best when they finished."""
    history, found = record.history, list[Trial]()
    for trial in filter(history.can_win, history.results):
        if history.signed_score(trial) > (history.signed_score(found[-1]) if found else -math.inf):
            found.append(trial)
    return found


def category(record: Record, trial: Trial, running: bool) -> str:
    """A trial's state, with the winner and the baseline set apart."""
    if trial is record.history.best:
        return "winner"
    if not trial.ended:
        return "running" if running and trial.state == "running" else "unfinished"
    return "starting values" if trial.id == 0 and trial.state == "finished" else trial.state


def baseline_score(record: Record) -> float | None:
    return record.history.trials[0].score if record.history.trials else None


def state(record: Record, running: bool) -> str:
    """One of running, finished, interrupted, failed and dead."""
    if running:
        return "running"
    if record.closed is None:
        return "dead"
    if record.closed.why in (events.INTERRUPTED, events.STOPPED):
        return "interrupted"
    return "finished" if record.closed.why in events.DONE else "failed"


def why_ended(record: Record, shown: str) -> str:
    """Why a search that is not running ended, and how to go on where it was cut short."""
    resume = f"To continue, run: {formatting.command(['autoft', 'resume', shown])}"
    if record.closed is None:
        return f"autoft was killed, or its machine went down, before the search ended. {resume}"
    unscored = any(trial.reason.startswith(EVALUATION) for trial in record.history.results)
    if record.closed.why == events.ALL_FAILING and unscored:
        return f"The training works, but --eval fails. Fix that; nothing is trained again. {resume}"
    return {
        events.BUDGET_SPENT: "The budget is spent.",
        events.SPACE_USED_UP: "The space is used up: every configuration has been tried.",
        events.STOPPED: f"The search was stopped with budget left. {resume}",
        events.INTERRUPTED: f"The search was interrupted. {resume}",
        events.ALL_FAILING: "The search ended because every trial failed. Fix the script, or "
        f"add the right --metric. {resume}",
    }.get(record.closed.why, f"An error ended the search. {resume}")


def log_path(shown: str, trial: Trial) -> str:
    return path(shown, f"{trial.log or trial.folder}/log.txt")


def path(shown: str, name: str) -> str:
    return formatting.printable(os.path.join(shown, name))
