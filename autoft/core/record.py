"""A search's whole state, as its events built it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from autoft.core import events
from autoft.core.direction import SELECTOR
from autoft.core.history import History
from autoft.core.observed import Observed
from autoft.core.options import Options
from autoft.core.recipe import Recipe
from autoft.core.space import Param, Space
from autoft.core.trial import Slot, Trial


class Record:
    """A running search, a resumed one and every view get their state from `apply`."""

    def __init__(self, opened: events.Opened, session: events.Session) -> None:
        self.opened = opened
        self.space = self.declared
        self.recipe = Recipe.load(opened.recipe)
        self.removed: list[Param] = []  # parameters that only earlier trials have
        self.requests: dict[str, events.Requested] = {}  # by id
        first = self.first_options = Options(**session.options)
        self.metric = first.metric  # None: the last line, or a report without a name
        self.history = History(
            self.space,
            mode=first.mode or "max",
            popsize=first.population,
            earlier=opened.earlier,
        )
        self.named = False  # whether the script's reports have settled the metric
        self.elapsed = 0.0  # the latest time that an event tells of
        self.sessions = 0
        self.closed: events.Closed | None = None
        self.published: int | None = None
        self.confirmed: events.Confirmed | None = None
        self.observed: dict[int, Observed] = {}  # by trial
        self.checkpoints: dict[int, str] = {}  # the one that scored, within a trial's model
        self.sources: dict[int, str] = {}  # where each score was read, and why it is that value
        self.series = ""  # the shape of the score's series, once a trial has settled it
        self.marked: list[Trial] = []  # ended trials that a control can be compared with
        self.controls: list[events.Controlled] = []
        self.dropped: dict[str, str] = {}  # parameters that have no effect, with the cause
        self._begin(session)

    @property
    def declared(self) -> Space:
        """As the user has written it."""
        return Space.of(Param(**fields) for fields in self.opened.space)

    @property
    def has_best_model(self) -> bool:
        """Whether best_model/ holds the model of the current winner."""
        best = self.history.best
        return bool(best and best.saved and self.published == best.id)

    @property
    def score_rule(self) -> str | None:
        """The user's --score. A search of format 1 keeps the rule by which it began."""
        if self.options.score or self.opened.format > 1:
            return self.options.score
        old = (text for trial, text in self.sources.items() if trial not in self.observed)
        found = re.search(r": the (last|best) of", "\n".join(old))
        return found[1] if found else None

    @property
    def metric_of_series(self) -> str | None:
        """For a later run, which must take its score from the series that the search took."""
        if self.metric and self.series and not self.options.eval:
            return self.metric.partition(SELECTOR)[0] + SELECTOR + self.series
        return self.metric

    @property
    def open_slots(self) -> dict[int, Slot]:
        """By number: all but the extra slots that their cards do not use."""
        slots = enumerate(self.slots)
        return {n: slot for n, slot in slots if slot.extra < self._shared.get(slot.device, 1)}

    @property
    def entries(self) -> list[Param]:
        """Every parameter that a trial may have."""
        return [*self.space.entries, *self.removed]

    @classmethod
    def replay(cls, journal: Iterable[events.Event]) -> "Record":
        opened, session, *rest = journal
        assert isinstance(opened, events.Opened) and isinstance(session, events.Session)
        record = cls(opened, session)
        for event in rest:
            record.apply(event)
        return record

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.TrialEvent):
            self.history.apply(event)
        if isinstance(event, events.Ended):
            self._note_observations(event)
        match event:
            case events.Session():
                self._begin(event)
            case events.Named():
                self.metric, self.named = event.metric, True
            case events.Started():
                self.history.trials[event.trial].slot = self.slots[event.slot_id]
                self.elapsed = max(self.elapsed, event.at)
            case events.Reported() | events.Ended():
                self.elapsed = max(self.elapsed, self.history.time_of(event))
            case events.Picked():
                self.history.picked = self.history.best = self.history.trials[event.trial]
            case events.Requeued():
                self.observed.pop(event.trial, None)
                self.marked = [trial for trial in self.marked if trial.id != event.trial]
                self.controls = [each for each in self.controls if each.trial != event.trial]
                self.checkpoints.pop(event.trial, None)
                self.series = self.series if self.history.has_scores else ""
            case events.Requested():
                self.requests[event.id] = event
            case events.Controlled():
                self.controls.append(event)
            case events.Dropped():
                self.dropped[event.name] = event.cause
                self.history.drop(event.name)
                self._take_space(self.history.space)
            case events.Published():
                self.published = event.trial
            case events.Retired():
                self.retired[event.slot_id] = event.reason
            case events.Shared() if event.trials:
                self._shared[self.slots[event.slot_id].device] = event.trials
            case events.Closed():
                self.closed, self.elapsed = event, max(self.elapsed, event.at)
            case events.Confirmed():
                self.confirmed = event

    def _note_observations(self, event: events.Ended) -> None:
        self.sources[event.trial] = event.source
        if event.checkpoint:
            self.checkpoints[event.trial] = event.checkpoint
        if event.observed:
            observed = self.observed[event.trial] = Observed.load(event.observed)
            if observed.marks or observed.missing:
                self.marked.append(self.history.trials[event.trial])
            if observed.no_folder_flag:  # so the retrain command must not have it
                self.recipe = replace(self.recipe, outputs={})
            if event.state == "finished":
                self.series = self.series or observed.series

    def _begin(self, session: events.Session) -> None:
        self.session = session
        self.sessions += 1
        before, self.recipe = self.recipe, Recipe.load(self.opened.recipe | session.recipe)
        self.options = Options(**session.options)
        if not self.history.has_scores:  # these may be the user's answer to a question
            self.metric = self.options.metric or self.metric
            self.history.mode = self.options.mode or self.history.mode
        self.history.constraints = self.options.constraints
        self.history.objectives = self.options.objectives
        own_curves = self.options.eval and not self.options.repeat
        self.history.curve_mode = self.recipe.validation_mode if own_curves else None
        self.history.find_best()
        if session.param_file:
            self.opened = replace(
                self.opened, request=self.opened.request | {"param_file": session.param_file}
            )
        entries = session.space or self.opened.space
        if entries != self.opened.space or self.recipe.code != before.code:
            self._start_anew(entries, same_code=self.recipe.code == before.code)
        self._take_space(self.space)
        self.slots = [Slot(**fields) for fields in session.slots]
        self.retired: dict[int, str] = {}
        self._shared: dict[tuple[str, str], int] = {}  # how many trials each device takes
        self.closed = None

    def _start_anew(self, entries: list[dict[str, Any]], same_code: bool) -> None:
        """With other code or another range, a parameter that had no effect may have one."""
        same = {fields["name"] for fields in entries if same_code and fields in self.opened.space}
        back = self.dropped.keys() - same
        self.dropped = {name: why for name, why in self.dropped.items() if name in same}
        self.controls = [each for each in self.controls if same_code and each.name not in back]
        self.marked = self.marked if same_code else []
        names = {fields["name"] for fields in entries}
        self.removed = [param for param in self.entries if param.name not in names]
        self.opened = replace(self.opened, space=entries)
        if (space := self.declared.without(self.dropped)) != self.space:
            self.space = space
            self.history.change_space(space, self.recipe.own_values)

    def _take_space(self, space: Space) -> None:
        self.space = space
        self.recipe = replace(self.recipe, fixed=self.recipe.fixed | space.with_pinned({}))
