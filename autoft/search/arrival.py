"""Whether the tuned values reach the training, as far as several trials together show it."""

from collections.abc import Sequence

from autoft.core.history import History
from autoft.core.observed import Observed, rates_in_use, role_of
from autoft.core.record import Record
from autoft.core.space import Params, Space, is_number, position

ENOUGH_TRIALS = 3  # with fewer, another parameter's value may have switched this one off
FIRST_TRIALS = 30  # what holds after this many is not asked again

Result = tuple[Params, Observed]


def problem(record: Record, no_more: bool) -> str | None:
    """Names a parameter that does not arrive, and the cause.

    `no_more`: the search has ended, so two trials have to be enough.
    """
    if len(record.observed) > FIRST_TRIALS:
        return None
    trials = record.history.trials
    finished = [
        (trials[number].params, seen)
        for number, seen in record.observed.items()
        if trials[number].state == "finished"
    ]
    lost = [seen.lost for seen in record.observed.values() if seen.lost]
    if lost and len(finished) < ENOUGH_TRIALS:  # later, only that trial fails
        return lost[0]
    return _lost_in_all(record.space, finished, no_more) or _without_effect(record, no_more)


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


def _without_effect(record: Record, no_more: bool) -> str | None:
    """For values that no parser was seen to take: the same curve, whatever they are."""
    trials = [
        t for t in record.history.results if t.state == "finished" and t.id in record.observed
    ]
    if len(trials) < (2 if no_more else ENOUGH_TRIALS) or any(trial.seed for trial in trials):
        return None
    seen = [record.observed[trial.id] for trial in trials]
    if any(not one.python or "used" in one.values.values() for one in seen):
        return None
    if any(one.reads_argv and not one.trained for one in seen):
        return None
    curves = {tuple(report.score for report in trial.curve) for trial in trials}
    if len(curves) > 1 or len(set(curves.pop())) < 2:
        return None
    names = ", ".join(record.space.names)
    return (
        f"{names} had no effect: {len(trials)} trials with different values gave the same curve, "
        "so the values do not reach the training"
    )


def _lost_in_all(space: Space, results: Sequence[Result], no_more: bool) -> str | None:
    for param in space.params:
        own = [(params, seen) for params, seen in results if params.get(param.name) is not None]
        if not own or not _all_modes_tried(space, param.name, own):
            continue
        others_vary = len(space.params) > 1
        is_settled = len(own) >= (2 if no_more else ENOUGH_TRIALS) or not others_vary
        if cause := _cause(param.name, own, is_settled):
            return f"{param.name} does not reach the training: {cause}"
    return None


def _cause(name: str, results: list[Result], is_settled: bool) -> str | None:
    role, first = role_of(name), results[0][1]
    rates = rates_in_use(first, role) if role else []
    in_use = f"the optimizer uses {role} {', '.join(f'{rate:g}' for rate in rates[:3])}"
    arrivals = {seen.values.get(name) for _, seen in results}
    if arrivals <= {"unused", "overwritten"}:
        how = "never uses it" if "unused" in arrivals else "overwrites it before it is used"
        all_unused = set(first.values.values()) <= {"unused", "overwritten"}
        if (role == "lr" and rates) or (is_settled and (first.trained or all_unused)):
            return f"the script parses it, but {how}" + (f"; {in_use}" if rates else "")
    if not (role and rates and is_settled and _optimizer_ignores(name, role, results)):
        return None
    # Weight decay may be a term of the loss, and a momentum may be that of batch norm.
    may_go_elsewhere = role == "momentum" or (role == "weight_decay" and not any(rates))
    if may_go_elsewhere and arrivals != {"copied"}:
        return None
    tried = " and ".join(dict.fromkeys(f"{params[name]:g}" for params, _ in results[:3]))
    return f"{in_use}, though {tried} were given. The script or its library sets it itself"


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
