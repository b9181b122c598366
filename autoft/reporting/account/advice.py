"""What to change in the next search, from what the rest of the account has found.

benchmarks/advice.py measures what following it does, so run that after any change here.

It never drops a parameter for its scores. A search tries too few values near its winner to show
that one makes no difference, and on real sweeps that claim was wrong whenever it was made.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import Param, Value, is_number
from autoft.reporting import formatting
from autoft.reporting.account import facts, ranges
from autoft.reporting.account.causes import Cause, Condition
from autoft.reporting.account.importance import Influence
from autoft.reporting.account.problems import Problem, takes_memory

Kind = Literal["avoid", "narrow", "widen", "go on", "same score"]

ENOUGH = 8  # trials, to say something of them all
LEADERS = 3
NEAR_A_BOUND = 0.2  # a range is 2 long
NARROW_MARGIN = 0.3  # is kept beside the leaders
NARROW_CHANCE = 0.05  # that the best value lies in the part that is cut off
NARROW_TO = 0.7  # of a range, at most; a smaller cut is not worth a tip
POOR = 0.8  # the share of the finished trials that are better than a poor one
RECENT_GAIN = 0.7  # of the gain: how far the third best trial is behind the winner

_OUTCOMES = {"diverged": "diverged", "out of memory": "ran out of memory", "error": "failed"}


@dataclass(frozen=True)
class Tip:
    kind: Kind
    text: str
    name: str | None = None  # of the parameter that it changes


@dataclass(frozen=True)
class Advice:
    tips: list[Tip] = field(default_factory=list)
    changed: dict[str, Param] = field(default_factory=dict)  # as the next search should have them


def advice(
    record: Record,
    problems: Sequence[Problem],
    influences: Mapping[str, Influence],
) -> Advice:
    history = record.history
    if history.best is None or not history.best.in_space:
        return Advice()
    adviser = _Adviser(record, problems, influences)
    sure = [(problem, c) for problem in problems for c in problem.causes if not c.worked]
    for problem, cause in sure:
        if len(cause.conditions) == 1:
            adviser.avoid(problem, cause)
    scores = [trial.score for trial in history.results_in_space if trial.score is not None]
    all_same = len(scores) >= ENOUGH and len(set(scores)) == 1
    # By the score alone, the ranges would lead past a constraint, or off the front.
    by_score = not (history.objectives or record.options.continues_models or all_same) and all(
        history.can_win(trial) for trial in history.results if trial.score is not None
    )
    for param in record.space.params if by_score else []:
        adviser.narrow(param)
        adviser.widen(param, upwards=False)
        adviser.widen(param, upwards=True)
    for problem, cause in sure:  # last, since a narrower range may have left a pair out
        if len(cause.conditions) == 2:
            adviser.avoid(problem, cause)
    tips = adviser.tips()
    if all_same:
        text = "Every finished trial has the same score. Check that the script uses the values."
        tips.append(Tip("same score", text))
    if by_score and len(scores) >= LEADERS and _is_improving(record):
        text = "The score was still improving when the budget ended. Search longer."
        tips.append(Tip("go on", text))
    return Advice(tips, adviser.changed)


class _Adviser:
    """Each step changes the ranges as the earlier steps left them."""

    def __init__(
        self,
        record: Record,
        problems: Sequence[Problem],
        influences: Mapping[str, Influence],
    ) -> None:
        self._record, self._problems = record, problems
        self._influences = influences
        self._leaders = [trial for trial in facts.leaders(record, LEADERS) if trial.in_space]
        self._params = {param.name: param for param in record.space.params}
        self._reasons: dict[str, list[tuple[Kind, str]]] = {}
        self.changed: dict[str, Param] = {}

    def tips(self) -> list[Tip]:
        """One for each parameter, with all the reasons for its new range."""
        tips = []
        for name, reasons in self._reasons.items():
            param, said = self.changed[name], " ".join(text for _, text in reasons)
            action = "keep {} at" if param.count == 1 else "try {}"
            action = action.format(formatting.printable(name))
            new = f"Next, {action} {ranges.text(self._record, param)}."
            tips.append(Tip(reasons[-1][0], f"{said} {new}{self._untried_memory(param)}", name))
        return tips

    def avoid(self, problem: Problem, cause: Cause) -> None:
        """Of a pair, it gives up the half that is likely to cost the least."""
        if not all(ranges.reaches(self._params[c.name], c) for c in cause.conditions):
            return
        text = f"Trials with {cause.text(self._record)} {_OUTCOMES[problem.kind]}."
        for condition in cause.conditions:
            if not ranges.reaches(self._current(condition.name), condition):
                self._reasons[condition.name].insert(0, ("avoid", text))
                return
        if problem.kind == "error" and self._may_need_a_partner(problem, cause):
            return
        winners = [*self._leaders[:1], *self._record.history.front]
        unmet = [c for c in cause.conditions if not any(map(c.holds, winners))]
        if not unmet:
            return
        condition = min(unmet, key=self._cost_of_avoiding)
        param = self._current(condition.name)
        safe = [x for x in facts.values(param, problem.worked) if not condition.includes(x)]
        self._change(ranges.without(param, condition, safe), "avoid", text)

    def narrow(self, param: Param) -> None:
        """It cuts only where a trial has finished: a good rate may start slowly, and be stopped."""
        influence, leaders = self._influences.get(param.name), self._leading_values(param)
        if not (influence and influence.stands_out and leaders) or (param.count or 3) < 3:
            return
        results = self._record.history.results_in_space
        tried = facts.values(param, [trial for trial in results if trial.score is not None])
        first, last = param.encode(min(tried)), param.encode(max(tried))
        lowest = param.encode(min(leaders)) - NARROW_MARGIN
        highest = param.encode(max(leaders)) + NARROW_MARGIN
        low, high, knots = -1.0, 1.0, influence.knots
        for knot in knots:
            if first <= knot <= lowest and influence.chance_of_best(knots <= knot) <= NARROW_CHANCE:
                low = max(low, knot)
            if highest <= knot <= last and influence.chance_of_best(knots >= knot) <= NARROW_CHANCE:
                high = min(high, knot)
        current = self._current(param.name)
        narrower = ranges.within(current, param.decode(low), param.decode(high))
        if ranges.share(param, narrower) <= NARROW_TO * ranges.share(param, current):
            span = ranges.span_text(self._record, min(leaders), max(leaders))
            text = f"The {LEADERS} best trials have {formatting.printable(param.name)} {span}."
            self._change(narrower, "narrow", text)

    def widen(self, param: Param, upwards: bool) -> None:
        leaders, current = self._leading_values(param), self._current(param.name)
        if not leaders or param.count == 1:
            return
        bound, wider = ranges.bounds(param)[upwards], ranges.widened(current, upwards)
        if wider == current or bound != ranges.bounds(current)[upwards]:
            return
        near = 0.0 if param.values else NEAR_A_BOUND
        if any(abs(param.encode(value) - param.encode(bound)) > near for value in leaders):
            return
        if self._fails_beyond(param, upwards):
            return
        where = f"{'at' if param.values else 'near'} its {'largest' if upwards else 'smallest'}"
        name, value = formatting.printable(param.name), formatting.brief(self._record, bound)
        self._reasons[param.name] = [
            r for r in self._reasons.get(param.name, []) if r[0] != "narrow"
        ]
        self._change(
            wider, "widen", f"The {LEADERS} best trials have {name} {where} value, {value}."
        )

    def _current(self, name: str) -> Param:
        return self.changed.get(name, self._params[name])

    def _change(self, param: Param, kind: Kind, reason: str) -> None:
        self.changed[param.name] = param
        self._reasons.setdefault(param.name, []).append((kind, reason))

    def _leading_values(self, param: Param) -> list[Value]:
        """Empty unless they have an order, and every leader has one."""
        values = facts.values(param, self._leaders)
        return values if param.ordered and len(values) == LEADERS else []

    def _may_need_a_partner(self, problem: Problem, cause: Cause) -> bool:
        """A few failures that also share another value may be those of a pair."""
        if len(cause.conditions) > 1 or cause.failed >= ENOUGH:
            return False
        failed = list(filter(cause.holds, problem.trials))
        others = [p for p in self._params.values() if p.name != cause.conditions[0].name]
        return any(
            p.count != 1 and len(set(map(repr, facts.values(p, failed)))) == 1 for p in others
        )

    def _cost_of_avoiding(self, condition: Condition) -> tuple[int, float]:
        param, influence = self._params[condition.name], self._influences.get(condition.name)
        lost_leaders = sum(map(condition.holds, self._leaders))
        if influence is None:
            return lost_leaders, 0.0
        lost = [condition.includes(param.decode(knot)) for knot in influence.knots]
        return lost_leaders, influence.loss_without(lost)

    def _fails_beyond(self, param: Param, upwards: bool) -> bool:
        """Whether a wider range would lead further into failures."""
        direction = param.name, ">=" if upwards else "<="
        for problem in self._problems:
            conditions = [condition for cause in problem.causes for condition in cause.conditions]
            if any((c.name, c.relation) == direction for c in conditions):
                return True
            is_tight = problem.kind == "out of memory" and problem.unexplained
            if upwards and is_tight and takes_memory(param.name):
                return True
        return False

    def _untried_memory(self, param: Param) -> str:
        fitted = [trial for trial in self._record.history.results if trial.state != "failed"]
        largest = max(filter(is_number, facts.values(param, fitted)), default=None)
        if largest is None or not (takes_memory(param.name) and param.ordered):
            return ""
        if ranges.bounds(param)[1] <= largest:
            return ""
        shown = formatting.brief(self._record, largest)
        return f" The largest that has worked is {shown}; more may not fit in memory."


def _is_improving(record: Record) -> bool:
    """The winner came late, and the other leaders are still far behind it."""
    history = record.history
    if not record.closed or record.closed.why != events.BUDGET_SPENT:
        return False
    finished = [trial for trial in history.results if trial.score is not None]
    records = facts.best_so_far(record)
    if len(finished) < ENOUGH or len(records) < 3:
        return False
    if finished.index(records[-1]) < 0.7 * len(finished):
        return False
    scores = sorted(map(history.signed_score, finished), reverse=True)
    start = max(history.signed_score(history.trials[0]), scores[int(POOR * len(scores))])
    return scores[0] - scores[LEADERS - 1] >= RECENT_GAIN * (scores[0] - start) > 0
