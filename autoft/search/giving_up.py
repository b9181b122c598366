"""Signs that more trials would be in vain until the user has changed something."""

from collections.abc import Iterable

from autoft.core.constraint import value_in
from autoft.core.history import History
from autoft.core.record import Record
from autoft.core.trial import EVALUATION, Trial
from autoft.search import parts

GIVE_UP_AFTER = 5  # failures, the baseline's among them, with no trial finished


def all_failing(record: Record) -> bool:
    results = record.history.results
    unscored = [trial.id for trial in results if trial.reason.startswith(EVALUATION)]
    if not record.history.has_scores and (0 in unscored or len(unscored) > 1):
        return True  # to train more would only fill the disk
    if asks_the_user(record):
        return True
    if len(results) < GIVE_UP_AFTER or not record.history.trials[0].ended:
        return False
    if any(trial.state != "failed" for trial in results):
        return False
    # Wait for a running trial only if it has got further than those that failed.
    return _most_reports(record.history.open.values()) <= _most_reports(results)


def asks_the_user(record: Record) -> bool:
    return not record.history.has_scores and any(seen.question for seen in record.observed.values())


def missing_metric(history: History) -> str | None:
    shown = {name: x for trial in history.results for name, x in trial.metrics.items()}
    for name in history.other_names:
        if value_in(shown, name) is None:
            option = "--metric" if name in history.objectives else "--constraint"
            return (
                f"the script never shows '{name}', which {option} needs; its other "
                f"metrics are: {', '.join(shown) or 'none'}"
            )
    return None


def ignored_repeat(record: Record, trial: Trial) -> str | None:
    if trial.id or not record.options.repeat:
        return None
    name = parts.ignored_repeat(record, trial)
    return name and f"--repeat {name} has no effect: each of its values trained the very same"


def _most_reports(trials: Iterable[Trial]) -> int:
    return max((len(trial.curve) for trial in trials), default=0)
