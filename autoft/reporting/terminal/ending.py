"""The summary that a search prints at its end."""

from collections.abc import Iterator, Sequence

from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, retraining, spending
from autoft.reporting.account.constraints import none_met
from autoft.reporting.account.gain import Gain
from autoft.reporting.account.problems import Problem
from autoft.reporting.account.whole import Account
from autoft.reporting.files.next_search import next_command
from autoft.reporting.terminal.layout import entry, paragraph, score, table
from autoft.reporting.terminal.screen import Line

OUTPUT_LINES = 20
ERRORS_SHOWN = 5
TRIALS_NAMED = 6


def summary(record: Record, account: Account, shown: str, width: int | None) -> Iterator[Line]:
    history, best = record.history, record.history.best
    spent = f"{formatting.duration(spending.time_used(record))} of {spending.time_name(record)}"
    if saved := spending.time_saved(record):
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
        yield from _winner(record, best, account.gain, shown, width)
    for sentence in account.caveats:
        yield from paragraph(sentence, width)
    if best and len(record.space.params) > 1:
        yield from paragraph(account.matters_text, width)
    if best:  # otherwise the errors go to stderr
        yield from _problems(record, account.problems_title, account.problems, shown, width)
    yield []
    if record.has_best_model:
        yield entry("Model", facts.path(shown, "best_model"))
    if best:
        yield entry("Retrain", formatting.command(["autoft", "retrain", shown]))
        yield entry("Values", facts.path(shown, "best_params.yaml"))
        for file in record.recipe.best_files(shown):
            yield entry("", formatting.printable(file))
    yield entry("Report", facts.path(shown, "report.html"))
    if best:
        yield from _advice(record, account, shown, width)
        heading, command = retraining.retrain(record, best, shown)
        yield []
        yield [(f"{heading}:", "bold")]
        yield [f"  {command}"]


def failure(record: Record, account: Account, shown: str) -> Iterator[Line]:
    """The script's own errors, where nothing finished. The baseline's is shown in full."""
    if record.history.best:
        return
    if nearest := none_met(record):
        yield [(nearest, "bold red")]
        return
    groups = sorted(account.problems, key=lambda problem: problem.trials[0].id)
    if groups:
        trial = groups[0].trials[0]
        reason = formatting.safe(record, trial.reason)
        yield [(f"No trial finished. Trial {trial.id} {trial.state}: {reason}", "bold red")]
        for line in formatting.output_lines(record, trial.output)[-OUTPUT_LINES:]:
            yield [("  | ", "dim"), line]
        if trial.id in record.observed and record.observed[trial.id].question:
            resume = formatting.command(["autoft", "resume", shown])
            yield [
                f"Give your answer to `{resume}`. A trial that ran to its end is not trained again."
            ]
        yield [f"Its whole output is in {facts.log_path(shown, trial)}"]
        yield from _problems(record, "Other failures", groups[1:], shown, None)
    elif facts.state(record, running=False) == "finished":
        yield [("No trial finished within the budget.", "bold red")]


def _problems(
    record: Record, title: str, problems: Sequence[Problem], shown: str, width: int | None
) -> Iterator[Line]:
    if problems:
        yield []
        yield [(title, "bold")]
    for problem in problems[:ERRORS_SHOWN]:
        yield from paragraph(f"{_named(problem.trials)}: {problem.title}", width, "  - ")
        if explanation := problem.explanation(record):
            yield from paragraph(explanation, width, "    ")
        yield [(f"    Log: {facts.log_path(shown, problem.trials[0])}", "dim")]
    if rest := problems[ERRORS_SHOWN:]:
        yield [f"  - {formatting.count(len(rest), 'other error')}: see the report."]


def _named(trials: Sequence[Trial]) -> str:
    ids = [str(trial.id) for trial in trials[:TRIALS_NAMED]]
    if len(trials) == 1:
        return f"Trial {ids[0]}"
    more = ", ..." if len(trials) > TRIALS_NAMED else ""
    return f"{len(trials)} trials ({', '.join(ids)}{more})"


def _advice(record: Record, account: Account, shown: str, width: int | None) -> Iterator[Line]:
    if account.advice.tips:
        yield []
        yield [("Advice", "bold")]
    for tip in account.advice.tips:
        yield from paragraph(tip.text, width, "  - ")
    if command := next_command(record, account.advice, shown):
        yield []
        yield [("Follow the advice:", "bold")]
        yield [f"  {command}"]


def _winner(
    record: Record, best: Trial, gain: Gain, shown: str, width: int | None
) -> Iterator[Line]:
    headline = f"Best {formatting.metric(record)}: {score(best)}"
    yield [(headline, "bold green"), f" (trial {best.id}; {formatting.direction(record)})"]
    if (spread := facts.spread(record, best)) is not None:
        scores = ", ".join(map(formatting.number, facts.repeat_scores(record, best)))
        deviation = formatting.number(spread, 3)
        yield [f"That is the mean of {scores}, with a standard deviation of {deviation}."]
    if record.history.picked:
        yield ["You have picked it."]
    yield from ([line] for line in facts.test_lines(record, shown))
    for sentence in (gain.sentence, *gain.evidence):
        yield from paragraph(sentence, width)
    if gain.verdict:
        yield [gain.verdict_in(shown)]
    yield from table([["parameter", "best", "start"], *facts.comparison(record, best)])
    if record.history.objectives:
        yield []
        yield [("The front", "bold"), ": no other trial is as good in every objective"]
        yield from table(_front_rows(record))
        yield [f"To choose another winner: {formatting.command(['autoft', 'pick', shown])} TRIAL"]
        yield []


def _front_rows(record: Record) -> list[list[str]]:
    """With a row of headings."""
    names = [formatting.safe(record, name) for name in record.history.objectives]
    rows = [["trial", formatting.metric(record), *names, "values"]]
    for trial in record.history.front:
        figures = map(formatting.number, facts.other_objectives(record, trial).values())
        values = " ".join(formatting.settings(record, trial.params))
        rows.append([str(trial.id), score(trial), *figures, values])
    return rows
