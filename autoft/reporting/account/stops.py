"""Why a trial was stopped early, with the figures behind the decision."""

from functools import lru_cache

from autoft.core.record import Record
from autoft.core.trial import CANCELLED, Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts
from autoft.search.budget import OUT_OF_TIME


def explanation(record: Record, trial: Trial, has_diverged: bool) -> str:
    """The recorded reason holds the figure that decided."""
    reason, last = formatting.safe(record, trial.reason), facts.last_score(trial)
    if last is None:
        return reason
    own = formatting.safe(record, f"{record.recipe.validation} ") * bool(record.history.curve_mode)
    reports = formatting.count(len(trial.curve), "repeat" if record.options.repeat else "report")
    text = f"at {own}{formatting.number(last)} after {reports}"
    if has_diverged:
        return f"{text}: it diverged"
    if trial.reason not in (OUT_OF_TIME, CANCELLED):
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
    theirs = formatting.number(report.score)
    if record.history.curve_sign * (trial.curve[-1].score - report.score) > 0:
        return f", ahead of trial {leader.id} ({theirs}) at that point, but not in the forecast"
    return f", where trial {leader.id}, the best so far, had {theirs}"
