"""What several commands do alike."""

from collections.abc import Iterable, Iterator

from autoft.core.errors import InputError
from autoft.core.record import Record
from autoft.core.trial import Trial
from autoft.reporting.formatting import printable


def say(text: str) -> None:
    print(printable(text), flush=True)


def trial_numbered(record: Record, number: int, shown: str) -> Trial:
    trials = record.history.trials
    if not 0 <= number < len(trials):
        raise InputError(f"{shown} has no trial {number}; its trials are 0 to {len(trials) - 1}")
    return trials[number]


def finished_trial(record: Record, number: int, shown: str) -> Trial:
    trial = trial_numbered(record, number, shown)
    if trial.state != "finished":
        raise InputError(f"trial {number} has no score: it is {trial.state}")
    return trial


def assignments(words: Iterable[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise InputError(f"write each value as NAME=VALUE, not '{word}'")
        yield name, text
