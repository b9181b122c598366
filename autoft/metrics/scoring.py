"""From the chosen series and the saved files to a trial's score, or to a question for the user."""

import math
import os
import shlex
from dataclasses import dataclass, field, replace

from autoft.core.direction import SELECTOR
from autoft.core.observed import Evidence
from autoft.core.trial import NO_SCORE, NOT_FINITE
from autoft.metrics.choice import Choice
from autoft.metrics.pairing import Pairing
from autoft.metrics.series import FILE, TRACKER, MetricValue, Series
from autoft.metrics.terminal import shortened

_MOST_DESCRIBED = 8


@dataclass(frozen=True)
class Verdict:
    score: float | None = None
    source: str = ""  # where the score was read, and why it is that value
    problem: str = ""  # why there is no score
    question: str = ""  # lines that tell the user how to settle the problem
    checkpoint: list[str] = field(default_factory=list)  # the files of the model that scored
    other_checkpoints: list[str] = field(default_factory=list)  # other states of it
    value: MetricValue | None = None  # the validation that has the score
    several_weights: bool = False
    model: Evidence = ""  # what ties the score to that model
    saves: list[str] = field(default_factory=list)  # a line for each model's file


def judged(score: float, source: str) -> Verdict:
    if math.isfinite(score):
        return Verdict(score, source)
    return Verdict(problem=f"{NOT_FINITE}: {score} from {source}")


def ask_which(name: str, choice: Choice, is_pattern: bool) -> Verdict:
    if choice.folds:
        return Verdict(
            problem=f"{NO_SCORE}: '{name}' comes from {choice.folds} folds or runs",
            question="One fold's value is no score. Have the script print their mean, and name "
            "that line with --metric.",
        )
    lines = ["Say with --metric which one is the validation's:"]
    for series in choice.options[:8]:
        first = ", ".join(f"{value.score:g}" for value in series.values[:3])
        answer = "a longer pattern" if is_pattern else f"--metric {selector(name, series)}"
        lines.append(f"{answer}   (its values begin {first})")
        lines.append(f"    {shortened(series.example.strip() or series.source)}")
    problem = f"{len(choice.options)} series are called '{name}'; pick one with --metric"
    return Verdict(problem=f"{NO_SCORE}: {problem}", question="\n".join(lines))


def ask_about_twin(name: str, series: Series, twin: str) -> Verdict:
    return Verdict(
        problem=f"{NO_SCORE}: '{name}' stands beside '{twin}', so it is likely another set's",
        question=f"--metric {shlex.quote(twin)}   tunes the validation's\n"
        f"--metric {selector(name, series)}   tunes this one all the same:\n"
        f"    {shortened(series.example.strip() or series.source)}",
    )


def selector(name: str, series: Series) -> str:
    return shlex.quote(f"{name}{SELECTOR}{series.shape}")


def score_of(choice: Choice, candidates: list[Series], saves: Pairing, rule: str | None) -> Verdict:
    """The value that belongs to the saved model. `rule` is the user's --score."""
    series, trace, stopped = choice.series, saves.trace, saves.running
    assert series
    if choice.is_mean and not stopped:  # of several models, which all stay
        return judged(series.values[0].score, f"{series.source}: the mean over the folds")
    if trace.stale_read and trace.stale_read[1].tick < series.values[-1].tick:
        return _of_the_users_model(trace.stale_read[0])
    kept = saves.kept()
    if stopped and (rule or not kept):
        return Verdict()
    if rule or not kept:
        value = _by_rule(series, choice, saves.sign, rule)
        if not rule and saves.models and trace.observed and math.isfinite(value.score):
            return _unscored(saves)
        why = f"the {rule or 'last'} of {series.count} values"
    else:
        value = kept.value
        why = f"value {value.number} of {series.count}, which is that of the saved model"
    why = why if series.count > 1 else "the only value"
    score, source = _in_full(value, series, candidates)
    verdict = replace(judged(score, f"{source}: {why}"), value=value, saves=_describe(saves))
    if not (kept and kept.value is value):
        return verdict
    return replace(
        verdict,
        checkpoint=kept.files,
        other_checkpoints=kept.others,
        model=kept.evidence,
        several_weights=kept.several_weights,
    )


def _describe(saves: Pairing) -> list[str]:
    lines = []
    for write in saves.models[-_MOST_DESCRIBED:]:
        name, pair = os.sep.join(write.path.split(os.sep)[-2:]), saves.pair(write)
        how = pair and f"value {pair.value.number}, {pair.value.score!r}, by {pair.evidence}"
        lines.append(f"{name}: {how or 'not validated'}")
    return lines


def _of_the_users_model(path: str) -> Verdict:
    folder = os.path.dirname(path)
    return Verdict(
        problem=f"{NO_SCORE}: it comes from your own {path}, and not from the trial's model",
        question=f"autoft has set the script's folder flag, but a later program reads {folder}.\n"
        "Start a new search with --saves and that folder, and without --checkpoint_flag.",
    )


def _by_rule(series: Series, choice: Choice, sign: float, rule: str | None) -> MetricValue:
    values = [*series.values, *choice.closing]
    if not math.isfinite(series.values[-1].score):
        return series.values[-1]
    if rule is None:  # a closing value that no epoch had may be the test set's
        repeats = any(values[-1].equals(value) for value in series.values)
        return values[-1] if repeats else series.values[-1]
    if rule == "last":
        return values[-1]
    finite = [value for value in values if math.isfinite(value.score)]
    trained = [value for value in finite if value.progress != 0] or finite
    return max(trained, key=lambda value: sign * value.score)


def _unscored(saves: Pairing) -> Verdict:
    name = os.path.basename(saves.models[-1].path)
    return Verdict(
        problem=f"{NO_SCORE}: no validation is known to belong to the saved model, {name}",
        question="The script trains on after its last validation, or saves other weights than it "
        "validates, such as averaged ones.\nHave it validate what it saves and name that with "
        "--metric, or accept a value with --score last or --score best.",
    )


def _in_full(value: MetricValue, series: Series, candidates: list[Series]) -> tuple[float, str]:
    """The value and its source: a file or a tracker, where that has more digits of the same."""
    is_last = value is series.values[-1]
    for other in candidates:
        if other.kind not in (FILE, TRACKER):
            continue
        twins = [twin for twin in other.values if twin.progress and twin.progress == value.progress]
        if other.count == series.count:
            twins += [twin for twin in other.values if twin.number == value.number]
        for twin in twins + other.values[-1:] * (is_last or other.count == 1):
            # Less than 1e-7 apart is the noise of single precision, and no more digits.
            apart = abs(twin.score - value.score)
            is_same = 1e-7 * abs(value.score) < apart <= value.tolerance
            if is_same and twin.tolerance < value.tolerance:
                return twin.score, f"{series.source}, in full from {other.source}"
    return value.score, series.source
