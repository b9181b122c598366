"""Whether each tuned value acts on the training.

Most are seen where they act. Each other one gets controls: a finished trial once more, from the
same random state, with that one value changed. A control ends at its first difference.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from autoft.core import marks
from autoft.core.events import Controlled
from autoft.core.observed import rates_in_use
from autoft.core.placeholders import names_in
from autoft.core.record import Record
from autoft.core.space import Param, Params, Value, is_number, position
from autoft.core.trial import EVAL, Trial
from autoft.core.vocabulary import role_of

FIRST_TRIALS = 30  # what so many have not shown is not asked again
ENOUGH_TRIALS = 3  # with fewer, another parameter's value may have switched the rate off
FIRST_MARKS = 5  # as far as step 16
MOST_CHOICES = 5  # more, without an order, are too many to try each
UNCHANGED = ""  # as a control's name: it shows whether two runs differ by themselves


@dataclass(frozen=True)
class Control:
    name: str
    value: Value
    trial: Trial  # the one that it repeats
    like: marks.Marks  # as far as it has to go


@dataclass(frozen=True)
class Effect:
    state: Literal["acts", "none", "unknown", "open", "unchecked"]
    why: str = ""
    control: Control | None = None  # what would settle an open one


def effects(record: Record, closing: bool = False) -> dict[str, Effect]:
    """`closing`: no more trials will come."""
    return {param.name: _effect(record, param, closing) for param in record.space.params}


def early_effects(record: Record) -> dict[str, Effect]:
    """For `init`, from the start of one trial. "unknown": nothing changed in the first steps."""
    if not record.marked:
        return {name: Effect("open") for name in record.space.names}
    trial, found = record.marked[0], {}
    like = _marks(record, trial)
    if "weights" in like:
        like = {kind: like[kind][:FIRST_MARKS] for kind in ("settings", "weights")}
    elif "files" not in like:
        return {}
    for param in record.space.params:
        own = trial.params[param.name]
        # One match proves little at a place of another name: Adam's first beta is 0.9 too.
        words = (role_of(param.name) or param.name).split("_")
        places = record.observed[trial.id].in_use.items()
        in_use = [x for place, xs in places if all(w in place.lower() for w in words) for x in xs]
        # Only the marks of `like`: the metric is a guess, so its scores may be of two series.
        done = [
            _likeness(
                record, replace(each, marks={k: x for k, x in each.marks.items() if k in like})
            )
            for each in record.controls
            if each.name == param.name
        ]
        if done:
            found[param.name] = Effect("unknown" if done == ["same"] else "acts")
        elif not (own and own in in_use and list(trial.params.values()).count(own) == 1):
            value = _farthest(param, _extremes(param), own)
            found[param.name] = Effect("open", control=Control(param.name, value, trial, like))
    return found


def decides_others(record: Record, name: str) -> bool:
    return any(name in entry.when for entry in record.space.entries)


def params_of(record: Record, control: Control) -> Params:
    changed = {} if control.name == UNCHANGED else {control.name: control.value}
    starts = {param.name: param.init for param in record.space.params}
    return record.space.active(starts | control.trial.params | changed)


def _effect(record: Record, param: Param, closing: bool) -> Effect:
    name = param.name
    trials = [trial for trial in record.marked if name in trial.params]
    causes = [(record.observed[trial.id].missing.get(name), trial) for trial in trials]
    # The starting value may be the script's own, which is there whether or not it arrives.
    arrived = [trial for cause, trial in causes if not cause and trial.params[name] != param.init]
    if not arrived and (cause := next((cause for cause, _ in causes if cause), None)):
        return Effect("none", cause)
    is_evals = name in names_in(record.recipe.commands.get(EVAL, []))
    if param.count == 1 or is_evals or decides_others(record, name):
        return Effect("unchecked")
    if place := _place_of(record, name, trials):
        return Effect("acts", f"it was seen as {place}")
    finished = [trial for trial in trials if trial.state == "finished" and trial.parent is None]
    if not finished or len({repr(trial.params[name]) for trial in trials}) < 2:
        return Effect("open")
    if role_of(name) == "lr" and _optimizer_ignores(record, name, finished):
        is_sure = len(finished) >= ENOUGH_TRIALS and not _unmet(record, param, finished, modes=True)
        if is_sure or (closing and len(record.space.params) == 1):
            return Effect("none", _optimizer_has_its_own(record, finished[0]))
    if record.recipe.reads_number:
        return Effect("unchecked")
    return _by_controls(record, param, finished, closing)


def _place_of(record: Record, name: str, trials: list[Trial]) -> str | None:
    """One that had the value in each trial. A single match may be the script's own number."""
    trials = [trial for trial in trials if record.observed[trial.id].in_use]
    values = [trial.params[name] for trial in trials]
    if not all(map(is_number, values)) or len(set(values)) < 2:
        return None
    for other in record.space.entries:
        if other.name != name and [trial.params.get(other.name) for trial in trials] == values:
            return None  # it may be that one's place
    uses = [record.observed[trial.id].in_use for trial in trials]
    for place in uses[0]:
        if all(value in use.get(place, []) for value, use in zip(values, uses, strict=True)):
            return place
    return None


def _by_controls(record: Record, param: Param, finished: list[Trial], closing: bool) -> Effect:
    done = [control for control in record.controls if control.name == param.name]
    for control in done:
        likeness = _likeness(record, control)
        if likeness == "noise":
            return _against_noise(record, control)
        if likeness == "files":
            return Effect("unknown", "another value changed the saved file, but no score")
        if likeness == "differs":
            return Effect("acts", "a control with another value trained differently")
    if not param.ordered and len(param.values) > MOST_CHOICES and done:
        return Effect("unknown", "another of its values changed nothing")

    repeated = [record.history.trials[control.trial] for control in done]
    tried = [*(control.value for control in done), *(t.params[param.name] for t in repeated)]
    untried = [value for value in _extremes(param) if position(value, tried) is None]
    unmet = _unmet(record, param, repeated)
    trial = min(finished, key=lambda t: len(_unmet(record, param, [*repeated, t])))
    if untried or len(_unmet(record, param, [*repeated, trial])) < len(unmet):
        own = trial.params[param.name]
        others = [value for value in untried if position(value, [own]) is None]
        value = _farthest(param, others or _extremes(param), own)
        return Effect("open", control=Control(param.name, value, trial, _marks(record, trial)))
    if unmet and not closing:
        return Effect("open")
    return _without_effect(record, param, repeated, tried)


def _without_effect(
    record: Record, param: Param, repeated: list[Trial], tried: list[Value]
) -> Effect:
    seen = _marks(record, repeated[0])
    has_model = "weights" in seen or "files" in seen or record.observed[repeated[0].id].model
    if not has_model and record.options.eval:
        return Effect("unknown", "the training showed no difference, but its model was not seen")
    if not has_model and len({trial.score for trial in record.history.results} - {None}) < 2:
        return Effect("unknown", "all trials have one score, which may be too coarse to show it")
    *first, last = dict.fromkeys(f"{v:.4g}" if is_number(v) else str(v) for v in tried)
    values = f"{', '.join(first)} and {last}"
    why = f"trainings with {values} gave the very same {'model and ' * bool(has_model)}scores"
    if role_of(param.name) == "lr" and rates_in_use(record.observed[repeated[0].id]):
        return Effect("none", f"{why}; {_optimizer_has_its_own(record, repeated[0])}")
    return Effect("none", f"{why}. The script may ignore it, overwrite it, or load an old cache")


def _against_noise(record: Record, control: Controlled) -> Effect:
    """A GPU can make two runs differ, so the trial is repeated as it was, and as far."""
    for other in record.controls:
        if other.name == UNCHANGED and _likeness(record, other) != "same":
            return Effect("unknown", "on this GPU, two runs of the script differ by themselves")
    trial = record.history.trials[control.trial]
    whole = _marks(record, trial)
    like = {kind: whole[kind][: len(own)] for kind, own in control.marks.items() if kind in whole}
    if weights := whole.get("weights"):  # noise may take longer to show this time
        like["weights"] = weights[: len(like.get("weights", [])) + 3]
    if any(
        (other.name, other.trial) == (UNCHANGED, trial.id) and marks.is_settled(like, other.marks)
        for other in record.controls
    ):
        return Effect("acts", "a control with another value trained differently")
    return Effect("open", control=Control(UNCHANGED, None, trial, like))


def _likeness(record: Record, control: Controlled) -> marks.Likeness:
    if control.failed:
        return "differs"
    seen = record.observed[control.trial]
    return marks.compare(seen.marks, control.marks, seen.on_gpu)


def _marks(record: Record, trial: Trial) -> marks.Marks:
    return record.observed[trial.id].marks


def _extremes(param: Param) -> list[Value]:
    """A limit, such as that of clipping, may act at one end of its range alone."""
    return [param.decode(-1), param.decode(1)] if param.ordered else param.values


def _farthest(param: Param, values: list[Value], own: Value) -> Value:
    return max(values, key=lambda value: abs(param.encode(value) - param.encode(own)))


def _unmet(record: Record, param: Param, trials: list[Trial], modes: bool = False) -> list[str]:
    """Another parameter may switch this one on, as an optimizer's name does a momentum."""

    def lacking(other: Param) -> Iterator[str]:
        had = [trial.params.get(other.name) for trial in trials]
        if not other.ordered:
            yield from (other.name for value in other.values if position(value, had) is None)
        elif len(set(had)) < 2 and not modes:
            yield other.name

    others = (other for other in record.space.params if other is not param and other.count != 1)
    return [name for other in others if other.name not in param.when for name in lacking(other)]


def _optimizer_ignores(record: Record, name: str, trials: list[Trial]) -> bool:
    """Whether it had the same rates at the same steps, in trials that were given different ones.

    This needs no control, so it also holds for a script whose runs differ by themselves.
    """
    first, *others = (record.observed[trial.id].optimizer for trial in trials)
    given = {repr(trial.params[name]) for trial in trials}
    return (
        bool(first)
        and len(given) > 1
        and all(
            other.get(setting, {}).get(step, rates) == rates
            for other in others
            for setting, by_step in first.items()
            for step, rates in by_step.items()
        )
    )


def _optimizer_has_its_own(record: Record, trial: Trial) -> str:
    rates = ", ".join(f"{rate:g}" for rate in rates_in_use(record.observed[trial.id])[:3])
    return (
        f"the optimizer uses lr {rates}, whatever is given. The script or its library sets it "
        "itself, as an automatic optimizer does"
    )
