"""Whether the tuned values reach the training, as far as several trials together show it."""

from collections.abc import Sequence
from typing import NamedTuple

from autoft.core.history import History
from autoft.core.observed import Observed, rates_in_use
from autoft.core.record import Record
from autoft.core.space import Params, Space, is_number, position
from autoft.core.trial import Trial
from autoft.core.vocabulary import role_of

ENOUGH_TRIALS = 3  # with fewer, another parameter's value may have switched this one off
NOT_AS_GIVEN = "it did not train with the values that it was given"
MOST_WITHDRAWN = 5  # more results than this are too much work to throw away
FIRST_TRIALS = 30  # what holds after this many is not asked again

Result = tuple[Params, Observed]


class Problem(NamedTuple):
    message: str
    trials: list[Trial]  # those whose scores were recorded under values that they never used


def problem(record: Record, latest: Trial | None) -> Problem | None:
    """Names a parameter that does not arrive, and the cause.

    `latest` has just ended. With None, the search has ended, so two trials have to be enough.
    """
    seen = record.observed
    finished = [t for t in record.history.results if t.state == "finished" and t.id in seen]
    if latest and latest.id in seen and (lost := seen[latest.id].lost):
        alike = [t for t in finished if seen[t.id].values.keys() == seen[latest.id].values.keys()]
        if len(alike) < ENOUGH_TRIALS:  # later, only that trial fails
            return Problem(lost, alike)
    needed = ENOUGH_TRIALS if latest else 2
    for param in record.space.params:
        given = [trial for trial in finished if param.name in seen[trial.id].values]
        results = [(trial.params, seen[trial.id]) for trial in given[:FIRST_TRIALS]]
        if not 0 < len(given) <= FIRST_TRIALS or not _all_modes_tried(
            record.space, param.name, results
        ):
            continue
        is_settled = len(given) >= needed or len(record.space.params) == 1
        if cause := _cause(param.name, results, is_settled):
            message = f"{param.name} does not reach the training: {cause}"
            return Problem(message, given if len(given) <= MOST_WITHDRAWN else [])
    if needed <= len(finished) <= MOST_WITHDRAWN and _without_effect(record, finished):
        message = (
            f"{', '.join(record.space.names)} had no effect: {len(finished)} trials with different "
            "values gave the same curve, so the values do not reach the training"
        )
        return Problem(message, finished)
    return None


def have_one_curve(trials: Sequence[Trial]) -> bool:
    """Whether several trials have the very same scores, which are not all one number."""
    curves = {tuple(report.score for report in trial.curve) for trial in trials}
    return len(trials) > 1 and len(curves) == 1 and len(set(curves.pop())) > 1


def missing_metric(history: History) -> str | None:
    """Names a constrained metric that no finished trial shows."""
    shown = {name: x for trial in history.results for name, x in trial.metrics.items()}
    for constraint in history.constraints:
        if constraint.value_in(shown) is None:
            return (
                f"the script never shows '{constraint.name}', which --constraint needs; its other "
                f"metrics are: {', '.join(shown) or 'none'}"
            )
    return None


def _without_effect(record: Record, finished: list[Trial]) -> bool:
    """A script that reads its values and is not seen to train gets the benefit of the doubt."""
    for trial in finished:
        seen = record.observed[trial.id]
        takes_values = seen.reads_argv or "used" in seen.values.values()
        if trial.seed or not seen.python or (takes_values and not seen.trained):
            return False
    return have_one_curve(finished)


def _cause(name: str, results: list[Result], is_settled: bool) -> str | None:
    role, first = role_of(name), results[0][1]
    rates = rates_in_use(first, role) if role else []
    in_use = f"the optimizer uses {role} {', '.join(f'{rate:g}' for rate in rates[:3])}"
    arrivals = {seen.values.get(name) for _, seen in results}
    if arrivals == {"unused"}:
        all_unused = set(first.values.values()) == {"unused"}
        if (role == "lr" and rates) or (is_settled and (first.trained or all_unused)):
            return "the script parses it, but never uses it" + (f"; {in_use}" if rates else "")
    if arrivals == {"overwritten"} and is_settled:
        in_its_place = {repr(seen.overwritten.get(name)) for _, seen in results}
        varied = len({repr(params[name]) for params, _ in results}) > 1
        if varied and len(in_its_place) == 1 and in_its_place != {"None"}:
            return f"the script overwrites it before it is used, with {in_its_place.pop()}"
    if not (role and rates and is_settled and _optimizer_ignores(name, role, results)):
        return None
    # Weight decay may be a term of the loss, and a momentum may be that of batch norm.
    may_go_elsewhere = role == "momentum" or (role == "weight_decay" and not any(rates))
    if may_go_elsewhere and not arrivals <= {"copied", "unreached"}:
        return None
    tried = " and ".join(dict.fromkeys(f"{params[name]:g}" for params, _ in results[:3]))
    return (
        f"{in_use}, though {tried} were given. The script or its library sets it itself: turn "
        f"that off (an automatic optimizer, say), or take {name} out of the parameter file"
    )


def _optimizer_ignores(name: str, role: str, results: list[Result]) -> bool:
    """Whether it had the same values at the same steps, in trials that were given different ones.

    A rate that is scaled, warmed up or set for each group differs where the given one does.
    """
    given = [params[name] for params, _ in results]
    if not all(map(is_number, given)) or len(set(given)) < 2:
        return False
    for setting in (role, f"initial_{role}"):
        traces = [seen.optimizer.get(setting, {}) for _, seen in results]
        steps = set(traces[0]).intersection(*traces)
        if setting == role and not steps:
            return False
        if any(trace[step] != traces[0][step] for trace in traces for step in steps):
            return False
    return True


def _all_modes_tried(space: Space, name: str, results: list[Result]) -> bool:
    """A choice such as the optimizer's name may decide whether another parameter is used."""
    for param in space.params:
        tried = [params[param.name] for params, _ in results if param.name in params]
        if param.name == name or param.ordered or not tried:
            continue
        if any(position(value, tried) is None for value in param.values):
            return False
    return True
