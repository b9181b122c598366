"""Which validation each saved file belongs to.

The evidence, strongest first: the file is a copy of another; it holds the weights that were
evaluated; no step lies between the validation and the save; their order in the output.
"""

import math
import os
import re
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, field

from autoft.metrics.metric import RECAP, TRAINING, UNLABELLED
from autoft.metrics.model_files import (
    OF_A_MODEL,
    is_for_resuming,
    is_training_state,
    models_among,
    plainness,
    says_best,
    short_name,
    states_in,
    tier,
)
from autoft.metrics.series import Series, Value
from autoft.metrics.timeline import Moment, Timeline, Write

_EPOCH_SECONDS = 0.5  # a shorter pause may be the machine's


@dataclass(frozen=True)
class Kept:
    """The best model that a trial leaves, of those whose score is known."""

    value: Value
    files: list[str]
    others: list[str] = field(default_factory=list)  # other states of the model, and optimizers'
    several_weights: bool = False  # one file holds two evaluated models, as plain and averaged


class Checkpoints:
    def __init__(
        self, timeline: Timeline, series: Series, sign: float, exists: Callable[[str], bool]
    ) -> None:
        self._timeline, self._series, self._sign = timeline, series, sign
        self._values = series.values
        self._moments = _moments(timeline, series)
        self._present = [write for path, write in timeline.files.items() if exists(path)]
        self.models = models_among(
            [w for w in self._present if not self._is_set_up(w)]
        ) or models_among(self._present)
        if self._is_history():
            self._moments = []
        self.closing: list[Value] = []
        self.of_best = series.rank.split == RECAP  # each value is the best so far

    def _is_set_up(self, write: Write) -> bool:
        """A file that is written once before several validations, such as a label encoder."""
        once = len(self._timeline.family(write)) == 1 and not (write.copy_of or write.by_library)
        return (
            once
            and len(self._moments) > 1
            and write.moment.tick < self._moments[0].tick
            and not OF_A_MODEL.search(short_name(write.path))
        )

    def _is_history(self) -> bool:
        """Whether the values were all shown only after the training."""
        if len(self._moments) < 2 or not self.models:
            return False
        if self._timeline.steps:
            return self._moments[0].steps == self._timeline.steps
        saves = [save for write in self.models for save in self._from_one_place(write)]
        return len(saves) > len(self.models) and all(
            s.moment.tick < self._moments[0].tick for s in saves
        )

    def is_assumed(self, kept: Kept) -> bool:
        """A model that is saved once, with nothing seen of its weights, may be an earlier one."""
        write = self._timeline.files[kept.files[0]]
        is_last = kept.value is self._values[-1]
        is_best = len(self._values) - 1 in _records(self._values, self._sign)
        only_once = len(self._timeline.family(write)) == 1 and not states_in(write)
        return is_last and not is_best and only_once and not write.copy_of

    def kept(self, only_complete: bool = False) -> Kept | None:
        """`only_complete`: the trial is running or was ended, perhaps in the middle of a save."""
        origins = {write: self.origin(write) for write in self.models}
        scored = {
            write: value
            for write, value in origins.items()
            if value and value.progress != 0 and math.isfinite(value.score)
            if not only_complete or self._went_on_after(write)
            if not self.of_best or self._is_kept_as_best(write) or self._is_record(value)
        }
        if not scored:
            return None
        choices = [write for write in scored if not is_for_resuming(write, list(scored))]
        best = min(choices, key=lambda w: (-self._sign * scored[w].score, *plainness(w.path)))
        files = [best, *(w for w in scored if w is not best and _belong_together(w, best, scored))]
        others = [write.path for write in self.models if write not in files]
        others += [w.path for w in self._present if w.by_library and is_training_state(w.path)]
        return Kept(scored[best], [write.path for write in files], others, len(states_in(best)) > 1)

    def origin(self, write: Write) -> Value | None:
        """The validation of the model in this file; None if that model was not validated."""
        if write.copy_of:
            return self.origin(write.copy_of)
        if value := self._by_weights(write):
            return value
        if self._is_another_model(write):
            return None
        if self.of_best and self._is_kept_as_best(write):
            return self._values[-1]
        if write.read_before and self._is_reloaded(write):
            return self.origin(write.read_before[0])
        if not self._moments:
            return self._by_count(write)
        if self._is_only_saved_at_the_end(write) and (value := self._kept_in_memory(write)):
            return value
        return self._by_steps(write) if self._timeline.steps else self._by_order(write)

    def _is_record(self, value: Value) -> bool:
        return any(self._values[index] is value for index in _records(self._values, self._sign))

    def _by_weights(self, write: Write) -> Value | None:
        same = [v for v in self._values if v.moment and v.moment.weights in write.states]
        before = [value for value in same if value.tick < write.moment.tick]
        same += [v for v in self.closing if v.moment and v.moment.weights in write.states]
        return before[-1] if before else next(iter(same), None)

    def _is_another_model(self, write: Write) -> bool:
        """A second model of the same build, such as an average of the weights, has no score."""
        builds = self._timeline.builds
        validated = {builds[at.weights] for at in self._moments if at.weights is not None}
        for build, model in map(builds.__getitem__, write.states):
            if (build, model) in validated or build not in {other for other, _ in validated}:
                return False
        return bool(write.states)

    def _is_kept_as_best(self, write: Write) -> bool:
        """For a script that shows only its best value."""
        return says_best(write.path) or write.moment.steps < self._timeline.steps

    def _is_reloaded(self, write: Write) -> bool:
        """Whether the script has loaded a model of its own, and only saves it again."""
        assert write.read_before
        source, moment = write.read_before
        if self._moments and moment.tick < self._moments[-1].tick:
            return False  # a training loop may read its checkpoint only to compare the scores
        improved = len(self._values) - 1 in _records(self._values, self._sign)
        if improved and source.path == write.path:
            return False
        return tier(source) <= max(tier(write), 2) and not self._is_set_up(source)

    def _is_only_saved_at_the_end(self, write: Write) -> bool:
        first = self._timeline.family(write)[0].moment.tick
        knows_weights = write.states and any(m.weights is not None for m in self._moments)
        return first > self._moments[-1].tick and not knows_weights

    def _kept_in_memory(self, write: Write) -> Value | None:
        """A model that is saved only at the end may be one that was put aside earlier."""
        if re.search(r"last|latest", short_name(write.path)):
            return None
        for value in self.closing[-1:]:  # it was validated again, with an earlier epoch's result
            twins = [other for other in self._values if value.equals(other)]
            if twins:
                return twins[-1]
            if re.search(r"(?i)\b(swa|ema|averaged)\b", value.lines.own):
                return value
        ticks = [moment.tick for moment in self._moments]
        for copies in self._timeline.deep_copies.values():
            gaps = {bisect(ticks, moment.tick) for moment in copies} - {0}
            if gaps and len(copies) < len(ticks) and len(gaps) >= len(copies) - 1:
                return self._next_to(copies[-1], copies)  # made at some validations only
        records = _records(self._values, self._sign)
        copied_once = any(  # at the first validation, just before its value was shown
            [bisect(ticks, moment.tick) for moment in self._timeline.deep_copies[place]] == [0]
            for place in self._timeline.copies_in_loops
        )
        is_best = says_best(write.path) or (copied_once and records == [0])
        if records and is_best and not write.states:
            return self._values[records[-1]]
        return None

    def _by_steps(self, write: Write) -> Value | None:
        first_seen = [self._timeline.first_seen[state] for state in write.states]
        moment = max(first_seen, default=write.moment)
        pairs = list(zip(self._moments, self._values, strict=True))
        same = [(at, value) for at, value in pairs if at.steps == moment.steps]
        before = [value for at, value in same if at.tick < write.moment.tick]
        if same:
            return before[-1] if before else same[0][1]
        after_training = [v for v in self.closing if v.moment and v.moment.steps == moment.steps]
        if after_training:
            return after_training[0]
        is_training_loss = self._series.rank.split in (UNLABELLED, TRAINING) and all(
            at.weights is None for at in self._moments
        )
        return self._by_order(write) if is_training_loss else None

    def _by_order(self, write: Write) -> Value | None:
        return self._next_to(write.moment, [other.moment for other in self._from_one_place(write)])

    def _from_one_place(self, write: Write) -> list[Write]:
        """Its family, without saves by other lines of the script, as of the untrained model."""
        return [other for other in self._timeline.family(write) if other.site == write.site]

    def _next_to(self, moment: Moment, habit: list[Moment]) -> Value | None:
        """A script prints and then saves, or saves and then prints. `habit` shows which."""
        ticks = [at.tick for at in self._moments]
        gaps = {bisect(ticks, at.tick) for at in habit}
        saves_first = 0 in gaps and len(ticks) not in gaps
        if 1 not in gaps or self._values[0].progress == 0:  # the first value was not worth a save
            records = _records(self._values, self._sign)

            def fit(indices: set[int]) -> bool:
                return indices <= set(records) and max(indices) == records[-1]

            saves_first |= fit(gaps) and not fit({gap - 1 for gap in gaps})
        shown = bisect(ticks, moment.tick)
        if 0 < shown < len(ticks):  # an epoch's training lies on the other side
            since = moment.time - self._moments[shown - 1].time
            until = self._moments[shown].time - moment.time
            saves_first |= since > max(_EPOCH_SECONDS, 10 * until)
        index = shown - (not saves_first)
        return self._values[index] if 0 <= index < len(self._values) else None

    def _by_count(self, write: Write) -> Value | None:
        """For values from a file, whose order among the saves is not known."""
        family = [other for other in self._timeline.family(write) if not other.read_before]
        records = _records(self._values, self._sign)
        place = family.index(write) if write in family else -1
        if len(family) == len(self._values):
            return self._values[place]
        if len(family) <= 1:
            return self._values[records[-1] if records and says_best(write.path) else -1]
        return self._values[records[place]] if len(family) == len(records) else None

    def follow_records(self) -> bool:
        """Whether a model is saved at each record of the series and at no other validation."""
        records = set(_records(self._values, self._sign))
        ticks = [moment.tick for moment in self._moments]
        if len(records) == len(ticks):  # it may just as well save each time
            return False
        for write in self.models:
            gaps = {bisect(ticks, save.moment.tick) for save in self._timeline.family(write)}
            if gaps - {0} == {index + 1 for index in records} or gaps == records:
                return True
        return False

    def _went_on_after(self, write: Write) -> bool:
        validated = bool(self._moments) and self._moments[-1].tick > write.moment.tick
        return validated or self._timeline.steps > write.moment.steps


def follow_records(timeline: Timeline, series: Series, sign: float) -> bool:
    """Whether a checkpoint is saved exactly when this series improves."""
    return Checkpoints(timeline, series, sign, lambda _: True).follow_records()


def _moments(timeline: Timeline, series: Series) -> list[Moment]:
    """When each value was shown. For a file: when it was opened, if that was once for each."""
    if series.values[0].moment:
        return [value.moment for value in series.values if value.moment]
    name, count = os.path.basename(series.source), len(series.values)
    opened = [
        sorted(
            [*timeline.appends.get(path, []), *(w.moment for w in timeline.writes.get(path, []))]
        )
        for path in {*timeline.appends, *timeline.writes}
        if os.path.basename(path) == name
    ]
    if count > 1 and len(opened) == 1 and len(opened[0]) - count in (0, 1):  # 1: for the header
        return opened[0][-count:]
    return []


def _records(values: list[Value], sign: float) -> list[int]:
    """The places of the values that beat all before them."""
    records, best = [], -math.inf
    for index, value in enumerate(values):
        if sign * value.score > best:
            records.append(index)
            best = sign * value.score
    return records


def _belong_together(write: Write, best: Write, origins: dict[Write, Value]) -> bool:
    return origins[write] is origins[best] and os.path.dirname(write.path) == os.path.dirname(
        best.path
    )
