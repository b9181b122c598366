"""Which series is the score's, where a script shows several under the metric's name.

One is chosen only on evidence. Without any, the choice goes to the user.
"""

import math
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby

from autoft.core.vocabulary import RECAP, TEST, TRAINING, UNLABELLED, VALIDATION
from autoft.metrics.pairing import Pairing
from autoft.metrics.series import OUTPUT, MetricValue, Series
from autoft.metrics.trace import Trace

MOST_SETS = 3  # that a script evaluates in a row; more values at one point are batches
MOST_PARTS = 200  # classes, tasks or batches, each shown in evaluation mode
_FOLLOWED = "the checkpoint is saved when it improves"
_AVERAGE = re.compile(r"\b(mean|avg|average|overall|cv|oof)\b")


@dataclass(frozen=True)
class Choice:
    series: Series | None  # None: the evidence picks none of the options
    options: list[Series] = field(default_factory=list)
    evidence: str = ""  # why this one, where there were others
    closing: list[MetricValue] = field(
        default_factory=list
    )  # shown under the name after the training
    folds: int = 0  # how many folds the values come from, if they do
    is_mean: bool = False  # the series is the one line with their mean


def choose(candidates: list[Series], trace: Trace, sign: float, wanted: str = "") -> Choice:
    """`wanted` is the shape that the user, or an earlier trial, has settled on."""
    if wanted:
        return _chosen_before(candidates, wanted, trace)
    pool = _closest(candidates)
    first = _most_trusted(pool)
    source = first.source
    options = _merge_variants([s for s in pool if (s.source, s.kind) == (source, first.kind)])
    options = [part for series in options for part in _by_turn(series, trace)]
    same_source = [series for series in candidates if series.source == source]
    options = _without_echoes(options)

    evidence = ""
    for why, narrow in _EVIDENCE:
        if len(options) > 1 and 0 < len(fewer := narrow(options, trace, sign)) < len(options):
            options, evidence = fewer, why
    if len(options) == 1 and (curves := _possible_validations(options[0], same_source, trace)):
        followed = _followed_by_the_checkpoint(curves, trace, sign)
        options, evidence = (followed, _FOLLOWED) if len(followed) == 1 else (curves + options, "")
    for series in options:
        if (series.folds or len(options) == 1) and (mean := _mean_over_folds(series, candidates)):
            return Choice(mean, evidence="it is the mean over the folds", is_mean=True)
    if len(options) > 1:
        return Choice(None, options)
    if folds := options[0].folds:
        return Choice(None, options, folds=folds)
    return _with_closing(options[0], same_source, trace, evidence)


def _possible_validations(series: Series, shown: list[Series], trace: Trace) -> list[Series]:
    """Curves under a longer name, such as "unseen acc", where `series` is one test at the end."""
    if series.count > 1 or not _says_test(series):
        return []
    curves = [s for s in shown if s.count > 1 and s.rank.split == UNLABELLED]
    curves = [s for s in curves if s.rank.qualified > series.rank.qualified]
    return _in_evaluation_mode(curves, trace, 0) if trace.steps else curves


def _says_test(series: Series) -> bool:
    return series.rank.split == TEST or bool(re.search(r"\btest", series.shape))


def _chosen_before(candidates: list[Series], wanted: str, trace: Trace) -> Choice:
    shape, _, turn = wanted.partition(" #")
    pool = [series for series in candidates if series.shape == shape]
    if not pool:
        return Choice(None)
    source = _most_trusted(pool).source
    own = min((series for series in pool if series.source == source), key=lambda s: s.rank)
    others = [series for series in candidates if series.source == source]
    if turn.isdigit():
        part = _at_turn(own, _groups(own, trace), int(turn))
        return Choice(part if part.values else None)
    if own.count == 1 and any(_mean_over_folds(other, [own]) for other in candidates):
        return Choice(own, is_mean=True)
    merged = _merge_variants([own, *(s for s in others if s is not own and s.rank == own.rank)])
    return _with_closing(merged[0], others, trace, "")


def _closest(candidates: list[Series]) -> list[Series]:
    """Those that may be the validation's, and name the metric most exactly."""
    in_training = [s for s in candidates if s.kind < OUTPUT and s.rank.split == TRAINING]

    def distance(series: Series) -> tuple[int, bool]:
        split = series.rank.split
        if split == UNLABELLED and any(_echoes(series, other) for other in in_training):
            split = TRAINING  # the framework says what this line is
        return (split if split in (TRAINING, RECAP) else 0), series.rank.qualified == 2

    nearest = min(map(distance, candidates))
    pool = [series for series in candidates if distance(series) == nearest]
    labelled = [series for series in pool if series.rank.split == VALIDATION]
    repeats = all(any(_echoes(one, other) for other in pool) for one in labelled)
    if labelled and not (repeats and len(labelled) < len(pool)):
        pool = labelled
    spellings = {(series.rank.split, series.rank.respelt) for series in pool}
    best = dict(sorted(spellings, reverse=True))  # for each set of data
    return [series for series in pool if series.rank.respelt == best[series.rank.split]]


def _most_trusted(pool: list[Series]) -> Series:
    """This never depends on timing, or one trial might be scored by a printed percentage and the
    next by a file's fraction."""

    def standing(series: Series) -> tuple[object, ...]:
        placed = series.position.done is not None
        is_curve = series.count > 1 and (placed or series.values[0].moment is not None)
        return not (is_curve or series.kind < OUTPUT), series.kind, not placed, -series.count

    first = min(pool, key=standing)
    if first.position.epoch is None or first.kind < OUTPUT:
        return first
    curves = [series for series in pool if series.position.epoch is not None and series.count > 1]
    return max([first, *curves], key=lambda series: series.values[-1].progress or 0)


def _merge_variants(options: list[Series]) -> list[Series]:
    """Lines whose wording changes between epochs, as in a second phase, are one series."""
    groups: list[list[Series]] = []
    for series in options:
        group = next((g for g in groups if all(_are_variants(series, other) for other in g)), None)
        if group is None:
            groups.append([series])
        else:
            group.append(series)
    return [
        group[0].derived(sorted((v for s in group for v in s.values), key=lambda v: v.tick))
        if len(group) > 1
        else group[0]
        for group in groups
    ]


def _are_variants(one: Series, other: Series) -> bool:
    if one.kind != OUTPUT or other.kind != OUTPUT or one.rank.split != other.rank.split:
        return False
    if not all(value.labelled for value in (one.values[0], other.values[0])):
        return False
    same_line = one.shape.rpartition(": ")[2] == other.shape.rpartition(": ")[2]
    if not same_line and (one.position.epoch is None or other.position.epoch is None):
        return False
    points = [{(v.position.done, v.position.restarts) for v in s.values} for s in (one, other)]
    return points[0].isdisjoint(points[1])


def _groups(series: Series, trace: Trace) -> list[list[MetricValue]]:
    """The values that were shown with no training between them."""

    def point(value: MetricValue) -> object:
        if value.moment and trace.steps:
            return value.moment.steps, value.labelled and value.position.epoch
        return (
            value.number
            if value.position.done is None
            else (value.position[:2], value.position.restarts)
        )

    return [list(group) for _, group in groupby(series.values, point)]


def _by_turn(series: Series, trace: Trace) -> list[Series]:
    """One function may print for the training set, and then for the validation set."""
    groups = [group for group in _groups(series, trace) if group[0].progress != 0]
    if not groups or series.printers > 1:
        return [series]
    size = len(groups[0])
    regular = all(len(group) == size for group in groups[:-1])
    all_evaluated = _is_evaluated(series)
    if not (regular and 1 < size <= (MOST_PARTS if all_evaluated else MOST_SETS)):
        return [series]
    if not trace.steps and not (len(groups) > 1 and all(v.follows for v in groups[0][1:])):
        return [series]  # these may well be several validations in one epoch
    return [_at_turn(series, groups, turn) for turn in range(1, size + 1)]


def _at_turn(series: Series, groups: list[list[MetricValue]], turn: int) -> Series:
    values = [group[turn - 1] for group in groups if len(group) >= turn]
    return series.derived(values, f"{series.shape} #{turn}")


def _echoes(series: Series, other: Series) -> bool:
    """Whether it only repeats values that the other one shows."""
    if series.rank.split == TEST != other.rank.split:
        return False
    if series is other or series.count > min(other.count, 200):
        return False
    return all(any(value.equals(twin) for twin in other.values) for value in series.values)


def _without_echoes(options: list[Series]) -> list[Series]:
    kept: list[Series] = []
    for series in sorted(options, key=lambda series: (-series.count, series.rank)):
        if not any(_echoes(series, other) for other in kept):
            kept.append(series)
    return sorted(kept, key=lambda series: series.values[0].tick)


def _in_evaluation_mode(options: list[Series], _: Trace, __: float) -> list[Series]:
    return list(filter(_is_evaluated, options))


def _is_evaluated(series: Series) -> bool:
    return all(value.weights is not None for value in series.values)


def _during_training(options: list[Series], trace: Trace, _: float) -> list[Series]:
    """Without what is shown once, before or after a whole curve."""
    curves = [series for series in options if series.rank.split == UNLABELLED and series.count > 1]
    beside_a_loss = any(" loss " in f" {series.shape}" for series in curves)
    states = {value.weights for series in options for value in series.values if value.moment}
    if curves and (trace.steps or beside_a_loss) and states == {None}:
        return options  # that curve may well be the training set's

    def is_outside(series: Series, curve: Series) -> bool:
        is_during = curve.values[0].tick < series.values[0].tick < curve.values[-1].tick
        return series.count == 1 < curve.count and not is_during

    return [series for series in options if not any(is_outside(series, curve) for curve in options)]


def _under_a_heading(options: list[Series], _: Trace, __: float) -> list[Series]:
    headings = [series.shape.rpartition(": ")[0] for series in options]
    if not set(headings) <= {"train", "validation", "test"}:
        return options
    wanted = "validation" if "validation" in headings else "test"
    return [series for series, heading in zip(options, headings, strict=True) if heading == wanted]


def _not_for_each_batch(options: list[Series], _: Trace, __: float) -> list[Series]:
    fewest = min(series.count for series in options)

    def is_dense(series: Series) -> bool:
        epochs = len({value.position.epoch for value in series.values})
        return series.rank.split == UNLABELLED and series.count >= 3 * max(fewest, epochs)

    return [series for series in options if not is_dense(series)]


def _own_validation_set(options: list[Series], _: Trace, __: float) -> list[Series]:
    """A framework's own validation set is the one that it evaluates first, while it trains."""
    return [s for s in options if s.kind < OUTPUT and "on data set" not in s.shape]


def _not_the_test_set(options: list[Series], _: Trace, __: float) -> list[Series]:
    """Of two values that are each shown once, the one that does not say "test"."""
    if any(series.count > 1 for series in options):
        return options
    return [series for series in options if not _says_test(series)]


def _of_the_saved_weights(options: list[Series], trace: Trace, _: float) -> list[Series]:
    return [s for s in options if any(v.weights in trace.saved_states for v in s.values)]


def _followed_by_the_checkpoint(options: list[Series], trace: Trace, sign: float) -> list[Series]:
    return [series for series in options if Pairing(trace, series, sign).follows_records()]


_EVIDENCE: list[tuple[str, Callable[[list[Series], Trace, float], list[Series]]]] = [
    ("it is of the training's own validation set", _own_validation_set),
    ("it is shown in evaluation mode", _in_evaluation_mode),
    ("the others come once, outside the training", _during_training),
    ("of its heading", _under_a_heading),
    ("the others are shown for each batch", _not_for_each_batch),
    ("the other is the test set's", _not_the_test_set),
    ("it is of the weights that are saved", _of_the_saved_weights),
    (_FOLLOWED, _followed_by_the_checkpoint),
]


def _mean_over_folds(series: Series, candidates: list[Series]) -> Series | None:
    runs = [[v.score for v in run] for _, run in groupby(series.values, lambda v: v.run)]
    later = [s for s in candidates if s.count == 1 and s.values[0].tick > series.values[-1].tick]
    averages = [other for other in later if _AVERAGE.search(other.shape)]
    splits = [runs]
    if len(runs) == 1 or not (series.folds or series.position.restarts):
        # Nothing shows where a fold ends, so only a line that says "mean" counts.
        scores, later = [value.score for value in series.values], averages
        sizes = [len(scores) // k for k in range(2, 11) if len(scores) % k == 0]
        splits = [[scores[at : at + size] for at in range(0, len(scores), size)] for size in sizes]
        splits = splits if series.position.done is None else []
    picks: list[Callable[[list[float]], float]] = [max, min, lambda run: run[-1]]
    means = [statistics.fmean(map(pick, folds)) for folds in splits for pick in picks]
    for other in later:
        tolerance = series.values[0].tolerance + other.values[0].tolerance
        if any(math.isclose(other.values[0].score, mean, abs_tol=tolerance) for mean in means):
            return other
    return averages[0] if series.folds and len(averages) == 1 else None  # as an out-of-fold score


def _with_closing(series: Series, shown: list[Series], trace: Trace, evidence: str) -> Choice:
    """Takes off the curve what the script shows under the name once the training is over."""
    groups, closing = _groups(series, trace), []
    if len(groups) > 1 and len(groups[-1]) > 1 and all(len(group) == 1 for group in groups[:-1]):
        closing = groups[-1][1:]
        series = series.derived(series.values[: -len(closing)])
    for other in shown:
        is_another = _says_test(other) or other.rank.split > TEST or other.rank.qualified == 2
        if other.count == 1 and other.values[0].tick > series.values[-1].tick and not is_another:
            closing += other.values
    return Choice(series, evidence=evidence, closing=closing)
