"""What to change in the next search.

Advice is given only where the trials support it. benchmarks/advice.py measures how often each
kind is wrong, so run it after any change to a threshold here.

It never says that a parameter makes no difference. A search tries too few values near its winner
to show that, and on real sweeps the claim was wrong whenever it was made.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal

from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import Param, Value
from autoft.core.trial import OUT_OF_MEMORY, Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, failures, ranges
from autoft.reporting.account.causes import cause
from autoft.reporting.account.effects import Effect, effects, shortfalls

Kind = Literal["avoid", "narrow", "widen", "go on", "same score"]

ENOUGH = 8  # trials with a score, below which only failures give advice
LEADERS = 3
NARROW_CHANCE = 0.05  # that the best value lies in the part that is cut off
NARROW_MARGIN = 0.3  # is kept beside the leaders; a range is 2 long
NARROW_SIZE = 1.0  # the least `Effect.size` of a parameter that matters
WIDEN_CHANCE = 0.97  # that the best value lies at the bound
POOR = 0.8  # the share of the trials that are better than a poor one
RECENT_GAIN = 0.7  # of the gain: how far the third best trial is behind the winner

_LEARNING_RATE = re.compile(r"(?i)(?<![a-z])lr(?![a-z])|learning.?rate")
_MEMORY = re.compile(r"(?i)batch|(?<![a-z])bsz?(?![a-z])|(seq|max).*len")


@dataclass(frozen=True)
class Tip:
    kind: Kind
    text: str
    param: Param | None = None  # as the next search should have it, with all earlier tips applied
    upwards: bool = False  # for "widen": which bound


def advice(record: Record) -> list[Tip]:
    closed = record.closed.why if record.closed else None
    tips = _advice(record, len(record.history.results), closed)
    last = {tip.param.name: tip for tip in tips if tip.param}
    return [_with_range(record, tip) if tip in last.values() else tip for tip in tips]


@lru_cache(maxsize=1)  # the summary and the page both ask
def _advice(record: Record, results: int, closed: str | None) -> list[Tip]:
    history = record.history
    if history.best is None or not history.best.in_space or history.objectives:
        return []
    if any(trial.score is not None and not history.can_win(trial) for trial in history.results):
        return []  # the advice is calibrated on scores alone, and would lead past a constraint
    tips = list(_avoid(record))
    shortfall = shortfalls(history)
    scores = [trial.score for trial in history.results_in_space if trial.score is not None]
    if len(scores) >= ENOUGH and len(set(scores)) == 1:
        text = "Every finished trial has the same score. Check that the script uses the values."
        return [*tips, Tip("same score", text)]
    # A continued model's score depends on its parent as much as on its own values.
    if len(shortfall) < ENOUGH or len(scores) < LEADERS or record.options.continues_models:
        return tips
    effect, gain = effects(record.space.params, shortfall), _gain(record, shortfall)
    for param in _tuned(record):
        tips += _range_tips(record, param, tips, effect[param.name])
    return tips + list(_go_on(record, gain))


def not_known(record: Record) -> list[str]:
    """Sentences on the parameters that got no advice."""
    if record.history.best is None or record.history.objectives:
        return []
    advised = {tip.param.name for tip in advice(record) if tip.param}
    sentences, names = [], []
    for param in _tuned(record):
        if param.name in advised:
            continue
        ends = [upwards for upwards in (False, True) if _leaders_at_bound(record, param, upwards)]
        if ends and not record.options.continues_models:
            beyond = "larger" if ends[0] else "smaller"
            seen = _bound_sentence(record, param, ends[0])
            sentences.append(f"{seen} It is not known whether a {beyond} one is better.")
        else:
            names.append(formatting.printable(param.name))
    if names:
        sentences.append(f"Not known from these trials: a better range for {', '.join(names)}.")
    return sentences


def _tuned(record: Record) -> list[Param]:
    return [param for param in record.space.params if param.count != 1]


def _avoid(record: Record) -> Iterator[Tip]:
    """Values with which no trial has worked."""
    history = record.history
    diverged = failures.diverged(history) - {history.best}
    worked = [t for t in history.results_in_space if t.state != "failed" and t not in diverged]
    groups = [[trial for trial in history.results_in_space if trial in diverged]]
    for group in failures.by_error(record):
        groups.append([trial for trial in group if trial.in_space and trial not in diverged])
    params = {param.name: param for param in _tuned(record)}
    for group in filter(None, groups):
        outcome, likely_cause = "failed with the same error", None
        if group[0] in diverged:
            outcome, likely_cause = "diverged", _LEARNING_RATE
        elif group[0].reason.startswith(OUT_OF_MEMORY):
            outcome, likely_cause = "ran out of memory", _MEMORY
        condition = cause(_tuned(record), group, worked, likely_cause)
        if condition is None:
            continue
        name = condition.param.name
        params[name] = ranges.without(params[name], condition, facts.values(params[name], worked))
        count = formatting.count(sum(map(condition.holds, group)), "trial")
        text = f"With {condition.text(record)}, {count} {outcome} and none worked."
        yield Tip("avoid", text, params[name])


def _gain(record: Record, shortfall: Mapping[Trial, float]) -> float:
    """Over the baseline, or over a poor trial where the baseline is worse than that."""
    baseline = shortfall.get(record.history.trials[0], math.inf)
    gaps = sorted(gap for gap in shortfall.values() if gap < math.inf)
    return min(baseline, gaps[int(POOR * len(gaps))])


def _range_tips(record: Record, param: Param, earlier: Sequence[Tip], effect: Effect) -> list[Tip]:
    changed = [tip.param for tip in earlier if tip.param and tip.param.name == param.name]
    if not param.ordered or (param.count or 3) < 3:
        return []
    current, tips = changed[-1] if changed else param, []
    for step in (_narrow, partial(_widen, upwards=False), partial(_widen, upwards=True)):
        if tip := step(record, param, current, effect):
            tips.append(tip)
            current = tip.param or current
    return tips


def _narrow(record: Record, param: Param, current: Param, effect: Effect) -> Tip | None:
    """`current` is `param` as earlier tips left it."""
    leaders = _leaders_values(record, param)
    if len(leaders) < LEADERS:
        return None
    low, high = _promising(record, param, [param.encode(value) for value in leaders], effect)
    narrower = ranges.within(current, param.decode(low), param.decode(high))
    if ranges.share(param, narrower) > 0.7 * ranges.share(param, current):
        return None
    name, span = (
        formatting.printable(param.name),
        ranges.span_text(record, min(leaders), max(leaders)),
    )
    return Tip("narrow", f"{name} matters. In the {LEADERS} best trials it is {span}.", narrower)


def _widen(
    record: Record, param: Param, current: Param, effect: Effect, upwards: bool
) -> Tip | None:
    bound, wider = ranges.bounds(param)[upwards], ranges.widened(current, upwards)
    if bound != ranges.bounds(current)[upwards] or wider == current:
        return None
    if not _leaders_at_bound(record, param, upwards):
        return None
    if upwards and _memory_is_tight(record, param):
        return None
    edge, near = param.encode(bound), _near(param)
    if effect.chance_that_best_is_in(edge - near, edge + near) < WIDEN_CHANCE:
        return None
    return Tip("widen", _bound_sentence(record, param, upwards), wider, upwards)


def _bound_sentence(record: Record, param: Param, upwards: bool) -> str:
    name, where = formatting.printable(param.name), "at" if param.values else "near"
    bound = formatting.brief(record, ranges.bounds(param)[upwards])
    end = "largest" if upwards else "smallest"
    return f"The {LEADERS} best trials have {name} {where} its {end} value, {bound}."


def _memory_is_tight(record: Record, param: Param) -> bool:
    """Whether a trial with the parameter's largest value ran out of memory."""
    trials = [trial for trial in failures.failed(record) if trial.reason.startswith(OUT_OF_MEMORY)]
    return bool(_MEMORY.search(param.name)) and ranges.bounds(param)[1] in facts.values(
        param, trials
    )


def _leaders_values(record: Record, param: Param) -> list[Value]:
    return facts.values(param, [t for t in facts.leaders(record, LEADERS) if t.in_space])


def _near(param: Param) -> float:
    return 0.01 if param.values else 0.2


def _leaders_at_bound(record: Record, param: Param, upwards: bool) -> bool:
    """Only a bound that can move counts."""
    leaders = _leaders_values(record, param)
    if len(leaders) < LEADERS or ranges.widened(param, upwards) == param:
        return False
    edge = param.encode(ranges.bounds(param)[upwards])
    return all(abs(param.encode(value) - edge) <= _near(param) for value in leaders)


def _promising(
    record: Record, param: Param, leaders: Sequence[float], effect: Effect
) -> tuple[float, float]:
    """The coordinates between which the best value lies. Only a part that was tried is cut."""
    if effect.size < NARROW_SIZE:
        return -1, 1
    tried = [param.encode(value) for value in facts.values(param, record.history.results_in_space)]
    low, high = -1.0, 1.0
    for knot in effect.knots:
        below = knot <= min(leaders) - NARROW_MARGIN and any(x <= knot for x in tried)
        if below and effect.chance_that_best_is_in(-1, knot) <= NARROW_CHANCE:
            low = max(low, knot)
        above = knot >= max(leaders) + NARROW_MARGIN and any(x >= knot for x in tried)
        if above and effect.chance_that_best_is_in(knot, 1) <= NARROW_CHANCE:
            high = min(high, knot)
    return low, high


def _go_on(record: Record, gain: float) -> Iterator[Tip]:
    """The winner came late, and the other leaders are still far behind it."""
    history = record.history
    if not record.closed or record.closed.why != events.BUDGET_SPENT:
        return
    finished = [trial for trial in history.results_in_space if trial.score is not None]
    records = facts.best_so_far(record)
    if len(records) < 3 or finished.index(records[-1]) < 0.7 * len(finished):
        return
    best, *_, third = facts.leaders(record, LEADERS)
    if history.signed_score(best) - history.signed_score(third) >= RECENT_GAIN * gain > 0:
        yield Tip("go on", "The score was still improving when the budget ended. Search longer.")


def _with_range(record: Record, tip: Tip) -> Tip:
    param = tip.param
    assert param
    if param.values:
        values = ", ".join(formatting.brief(record, value) for value in param.values)
    else:
        values = ranges.span_text(record, *ranges.bounds(param))
    action = "keep it at" if param.count == 1 else "try"
    return replace(tip, text=f"{tip.text} Next, {action} {values}.")
