"""Which validation each saved file belongs to, and on what evidence.

The strongest evidence that there is decides: the file holds the weights that were evaluated; no
step lies between the validation and the save; their order in the output; the file's name.
"""

import math
import os
import re
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autoft.core.direction import has_direction, sign_of
from autoft.core.observed import Evidence
from autoft.core.vocabulary import RECAP, TEST, TRAINING, UNLABELLED, set_of_name
from autoft.metrics.model_files import OF_A_MODEL, models_among, says_best, short_name
from autoft.metrics.series import MetricValue, Series
from autoft.metrics.trace import Moment, Trace, Write

_EPOCH_SECONDS = 0.5  # a shorter pause may be the machine's
_OF_AN_EPOCH = re.compile(r"(checkpoint|ckpt|epoch|step|iter)[-_=]?\d")


class Pair(NamedTuple):
    value: MetricValue
    evidence: Evidence


@dataclass(frozen=True)
class Kept:
    """The best model that a trial leaves, of those whose score is known."""

    value: MetricValue
    evidence: Evidence
    files: list[str]
    others: list[str]  # other states of the same model
    several_weights: bool  # one file holds two evaluated models, as plain and averaged


class Pairing:
    """`closing`: values shown after the training. `of_best`: each value is the best so far."""

    def __init__(
        self,
        trace: Trace,
        series: Series,
        sign: float,
        exists: Callable[[str], bool] = lambda _: True,
        closing: Sequence[MetricValue] = (),
        of_best: bool = False,
        running: bool = False,  # or ended, perhaps in the middle of a save
    ) -> None:
        self.trace, self._series, self.sign, self._values = trace, series, sign, series.values
        self._closing, self.running = closing, running
        self._of_best = of_best or series.rank.split == RECAP
        self._moments = _moments(trace, series)
        self._records = _records(series.values, sign)
        present = [write for path, write in trace.files.items() if exists(path)]
        not_set_up = [write for write in present if not self._is_set_up(write)]
        self.models = models_among(not_set_up) or models_among(present)
        if self._is_history():
            self._moments = []
        self._ticks = [moment.tick for moment in self._moments]

    def kept(self) -> Kept | None:
        pairs = {write: self.pair(write) for write in self.models}
        scored = {w: pair for w, pair in pairs.items() if pair and self._counts(w, pair)}
        choices = [write for write in scored if not _is_for_resuming(write, scored)]
        if not choices:
            return None
        best = min(choices, key=lambda w: (-self.sign * scored[w].value.score, _preference(w)))
        value, evidence = scored[best]
        others = [w for w, pair in pairs.items() if self._is_other_state(w, pair, best, value)]
        parts = [w for w in scored if scored[w].value is value and w not in (best, *others)]
        paths = [write.path for write in (best, *parts)]
        builds = self.trace.builds
        several = len({builds[state][1] for state in best.states if state in builds}) > 1
        return Kept(value, evidence, paths, [write.path for write in others], several)

    def pair(self, write: Write) -> Pair | None:
        """None if the model in this file was not validated."""
        if write.copy_of:
            return self.pair(write.copy_of)
        if value := self._by_weights(write):
            return Pair(value, "weights")
        if proved := self._saved_with(write):
            return self.pair(proved)
        if self._is_another_model(write):
            return None
        if self._of_best and self._is_kept_as_best(write):
            return Pair(self._values[-1], "names")
        if write.read_before and self._is_reloaded(write, *write.read_before):
            return self.pair(write.read_before[0])
        if not self._moments:
            return self._by_count(write)
        if self._is_only_saved_at_the_end(write) and (pair := self._kept_in_memory(write)):
            return pair
        return self._by_steps(write) if self.trace.steps else self._by_order(write)

    def follows_records(self) -> bool:
        """Whether a model is saved at each record of the series and at no other validation."""
        records = set(self._records)
        for write in self.models if len(records) < len(self._ticks) else []:
            gaps = self._gaps([save.moment for save in self.trace.saves_like(write)])
            if gaps - {0} == {index + 1 for index in records} or gaps == records:
                return True
        return False

    def _counts(self, write: Write, pair: Pair) -> bool:
        if pair.value.is_untrained or not math.isfinite(pair.value.score):
            return False
        is_whole = self.trace.steps > write.moment.steps or self._ticks[-1:] > [write.moment.tick]
        is_record = any(self._values[index] is pair.value for index in self._records)
        return (is_whole or not self.running) and (
            not self._of_best or is_record or self._is_kept_as_best(write)
        )

    def _is_other_state(
        self, write: Write, pair: Pair | None, best: Write, value: MetricValue
    ) -> bool:
        """Only such a file may be left out of best_model/. A part of the model never is."""
        if write is best:
            return False
        if pair and pair.value is value:  # the same weights once more, in another folder
            is_same = write.source is best.source or bool({*write.states} & {*best.states})
            return is_same and os.path.dirname(write.path) != os.path.dirname(best.path)
        is_numbered = bool(_OF_AN_EPOCH.search(short_name(write.path)))
        if write.states and best.states:
            builds = [{self.trace.builds[state][0] for state in w.states} for w in (write, best)]
            return bool(builds[0] & builds[1]) and (len(self._values) > 1 or is_numbered)
        saves = [save.moment for save in self.trace.saves_like(write.source)]
        recurs = len(self._gaps(saves) if self._ticks else saves) > 1 and len(self._values) > 1
        return pair is not None and (recurs or is_numbered)

    def _is_set_up(self, write: Write) -> bool:
        """A file that is written once before several validations, such as a label encoder."""
        once = len(self.trace.saves_like(write)) == 1 and not (write.copy_of or write.by_library)
        is_early = len(self._moments) > 1 and write.moment.tick < self._moments[0].tick
        return once and is_early and not OF_A_MODEL.search(short_name(write.path))

    def _is_history(self) -> bool:
        """Whether the values were all shown only after the training."""
        if len(self._moments) < 2 or not self.models:
            return False
        if self.trace.steps:
            return self._moments[0].steps == self.trace.steps
        lines = [self._from_one_line(write) for write in self.models[:10]]
        are_early = all(save.tick < self._moments[0].tick for saves in lines for save in saves)
        return are_early and any(len(saves) > 1 for saves in lines)

    def _by_weights(self, write: Write) -> MetricValue | None:
        same = [v for v in self._values if v.weights in write.states]
        before = [value for value in same if value.tick < write.moment.tick]
        same += [v for v in self._closing if v.weights in write.states]
        return before[-1] if before else next(iter(same), None)

    def _saved_with(self, write: Write) -> Write | None:
        """For a shard or a frozen part: the file with the trained weights of the same save."""
        folder = os.path.dirname(os.path.dirname(write.path))
        same = [
            other
            for other in ([] if write.states else self.models)
            if other.states and other.moment.steps == write.moment.steps
            if os.path.dirname(os.path.dirname(other.path)) == folder
        ]
        beside = [w for w in same if os.path.dirname(w.path) == os.path.dirname(write.path)]
        return min(
            beside or same, key=lambda w: abs(w.moment.tick - write.moment.tick), default=None
        )

    def _is_another_model(self, write: Write) -> bool:
        """Other weights of the validated model's build, such as an average, have no score."""
        builds = self.trace.builds
        validated = {builds[at.weights] for at in self._moments if at.weights is not None}
        shapes, own = {build for build, _ in validated}, [builds[state] for state in write.states]
        if all(at.weights in self.trace.called_states for at in self._moments):
            validated = set()  # each validation's weights are known, and these are none of them
        return bool(own) and all(one not in validated and one[0] in shapes for one in own)

    def _is_kept_as_best(self, write: Write) -> bool:
        """For a script that shows only its best value."""
        return says_best(write.path) or write.moment.steps < self.trace.steps

    def _is_reloaded(self, write: Write, source: Write, read_at: Moment) -> bool:
        """Whether the script has loaded a model of its own, and only saves it again."""
        if self._moments and read_at.tick < self._ticks[-1]:
            return False  # a training loop may read its checkpoint only to compare the scores
        if len(self._values) - 1 in self._records and source.path == write.path:
            return False
        is_same_type = os.path.splitext(source.path)[1] == os.path.splitext(write.path)[1]
        return source in models_among([source, write]) and (
            is_same_type or not self._is_set_up(source)
        )

    def _is_only_saved_at_the_end(self, write: Write) -> bool:
        knows_weights = write.states and any(m.weights is not None for m in self._moments)
        return self.trace.saves_like(write)[0].moment.tick > self._ticks[-1] and not knows_weights

    def _kept_in_memory(self, write: Write) -> Pair | None:
        """A model that is saved only at the end may be one that was put aside earlier."""
        if re.search(r"last|latest", short_name(write.path)):
            return None
        for value in self._closing[-1:]:  # it was validated again, with an earlier epoch's result
            if twins := [other for other in self._values if value.equals(other)]:
                return Pair(twins[-1], "order")
            if re.search(r"(?i)\b(swa|ema|averaged)\b", value.lines.own):
                return Pair(value, "order")
        for place, copies in self.trace.deep_copies.items():
            gaps = self._gaps(copies) - {0}
            if gaps and len(copies) < len(self._ticks) and len(gaps) >= len(copies) - 1:
                return self._next_to(copies[-1], copies)  # made at some validations only
            is_in_loop = place in self.trace.copies_in_loops
            if is_in_loop and len(copies) == 1 and not gaps and self._records == [0]:
                return None if write.states else Pair(self._values[0], "order")
        if says_best(write.path) and not write.states:
            return Pair(self._values[self._records[-1]], "names")
        return None

    def _by_steps(self, write: Write) -> Pair | None:
        seen = [self.trace.first_seen[state] for state in write.states]
        steps = max(seen, default=write.moment).steps
        shown = zip(self._moments, self._values, strict=True)
        same = [(at, value) for at, value in shown if at.steps == steps]
        before = [value for at, value in same if at.tick < write.moment.tick]
        later = [value for _, value in same]
        later += [value for value in self._closing if value.moment and value.moment.steps == steps]
        if before or later:
            return Pair(before[-1] if before else later[0], "steps")
        was_evaluated = any(at.weights is not None for at in self._moments)
        is_training_loss = self._series.rank.split in (UNLABELLED, TRAINING) and not was_evaluated
        return self._by_order(write) if is_training_loss else None

    def _by_order(self, write: Write) -> Pair | None:
        return self._next_to(write.moment, self._from_one_line(write))

    def _from_one_line(self, write: Write) -> list[Moment]:
        """The saves like it, without those by other lines of the script, as of a fresh model."""
        return [save.moment for save in self.trace.saves_like(write) if save.site == write.site]

    def _gaps(self, moments: list[Moment]) -> set[int]:
        """For each, how many values had been shown."""
        return {bisect(self._ticks, moment.tick) for moment in moments}

    def _next_to(self, moment: Moment, all_saves: list[Moment]) -> Pair | None:
        shown = bisect(self._ticks, moment.tick)
        saves_first = self._saves_first(moment, self._gaps([*all_saves, moment]))
        index = -1 if saves_first is None else shown - (not saves_first)
        return Pair(self._values[index], "order") if 0 <= index < len(self._values) else None

    def _saves_first(self, moment: Moment, gaps: set[int]) -> bool | None:
        """A script prints and then saves, or saves and then prints. None if nothing shows which."""
        shown, count = bisect(self._ticks, moment.tick), len(self._ticks)
        if 0 < shown < count:  # an epoch's training lies on the other side
            since = moment.time - self._moments[shown - 1].time
            until = self._moments[shown].time - moment.time
            if max(since, until) > max(_EPOCH_SECONDS, 10 * min(since, until)):
                return since > until
        if count in gaps or 0 in gaps:
            return count not in gaps
        if self._moments[shown - 1].epoch != moment.epoch == self._moments[shown].epoch:
            return True
        if self._values[0].progress == 0:  # the starting model is not worth a save
            return 1 in gaps or gaps == set(self._records) - {0}
        if self.running or self._are_records_of_any({gap - 1 for gap in gaps}):
            return False
        if self._moments[0].epoch == 0:  # that, too, may be the starting model's
            if 1 not in gaps:
                return False
            later = {1 + index for index in _records(self._values[1:], self.sign)}
            return len(gaps) == count - 1 or gaps in (later, set(self._records) - {0}) or None
        return 1 not in gaps and gaps <= set(self._records) and max(gaps) == self._records[-1]

    def _are_records_of_any(self, indices: set[int]) -> bool:
        """Of the series, or of another metric in its lines, such as a loss."""
        if indices <= set(self._records) and max(indices) == self._records[-1]:
            return True
        rows = [value.row for value in self._values]
        for name in filter(has_direction, rows[0]):
            scores = [row.get(name, math.nan) for row in rows]
            may_decide = set_of_name(name) not in (TRAINING, TEST) and len(set(scores)) > 1
            if may_decide and set(_rises(scores, sign_of(name))) == indices:
                return True
        return False

    def _by_count(self, write: Write) -> Pair | None:
        """For values whose order among the saves is not known."""
        saves = [other for other in self.trace.saves_like(write) if not other.read_before]
        place = saves.index(write) if write in saves else -1
        if len(saves) == len(self._values):
            return Pair(self._values[place], "order")
        if len(saves) <= 1:
            is_best = says_best(write.path)
            return Pair(self._values[self._records[-1] if is_best else -1], "names")
        is_each_record = len(saves) == len(self._records)
        return Pair(self._values[self._records[place]], "order") if is_each_record else None


def _moments(trace: Trace, series: Series) -> list[Moment]:
    """When each value was shown. For a file: when it was opened, if that was once for each."""
    if series.values[0].moment:
        return [value.moment for value in series.values if value.moment]
    name, count = os.path.basename(series.source), len(series.values)
    opened = [moments for path, moments in trace.opened.items() if os.path.basename(path) == name]
    if count > 1 and len(opened) == 1 and len(opened[0]) - count in (0, 1):  # 1: for the header
        return opened[0][-count:]
    return []


def _records(values: list[MetricValue], sign: float) -> list[int]:
    """The places of the values that beat all before them."""
    return _rises([value.score for value in values], sign) or [0]


def _rises(scores: list[float], sign: float) -> list[int]:
    places, best = [], -math.inf
    for index, score in enumerate(scores):
        if sign * score > best:
            places.append(index)
            best = sign * score
    return places


def _is_for_resuming(write: Write, others: dict[Write, Pair]) -> bool:
    """A numbered folder, such as checkpoint-500/, below the model that the script saved last."""
    folder = os.path.dirname(write.path)
    if not re.search(r"\d$", folder):
        return False
    above = (other for other in others if os.path.dirname(other.path) == os.path.dirname(folder))
    return any(other.moment.tick > write.moment.tick for other in above)


def _preference(write: Write) -> tuple[bool, int, bool, bool, str]:
    """Orders files with one score: the one that a user would pick comes first."""
    path, has_number = write.path, bool(re.search(r"\d", os.path.basename(write.path)))
    return not write.states, path.count(os.sep), not says_best(path), has_number, path
