"""Why a trial was stopped early, with the figures behind the decision."""

from functools import lru_cache

from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts
from autoft.search.budget import OUT_OF_TIME

# Journals of version 0.1 hold this reason.
_REWORDED = {"a new trial promises more": "a new trial is more likely to win"}


def explanation(record: Record, trial: Trial) -> str:
    reason = formatting.safe(record, _REWORDED.get(trial.reason, trial.reason))
    last = facts.last_score(trial)
    if last is None:
        return reason
    own = f"{formatting.safe(record, record.recipe.validation or '')} " * bool(
        record.history.curve_mode
    )
    reports = formatting.count(len(trial.curve), "repeat" if record.options.repeat else "report")
    text = f"at {own}{formatting.number(last)} after {reports}"
    if trial.reason != OUT_OF_TIME:
        text += _leader_at_that_point(record, trial)
    return f"{text}: {reason}"


@lru_cache(maxsize=1)  # the page asks for each of thousands of trials
def _leaders_at_stops(record: Record, results: int) -> dict[Trial, Trial]:
    records, leader, found = set(facts.best_so_far(record)), None, {}
    for trial in record.history.results:
        if trial in records:
            leader = trial
        elif leader:
            found[trial] = leader
    return found


def _leader_at_that_point(record: Record, trial: Trial) -> str:
    leader = _leaders_at_stops(record, len(record.history.results)).get(trial)
    if not (leader and (report := leader.report_by(trial.curve[-1].progress))):
        return ""
    return f", where trial {leader.id}, the best so far, had {formatting.number(report.score)}"
