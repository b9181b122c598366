"""A warm start: which of earlier searches' configurations to try first."""

import math
from collections.abc import Sequence
from itertools import chain, zip_longest

from autoft.core.events import Earlier
from autoft.core.space import Param, Params, Space, Value, is_number, position

LEADERS = 3  # in all, or one from each search where there are more
TOP = 20  # of a search's results, the most that may count as leading
APART = 0.3  # the least distance between two leaders, per coordinate of their points


def leaders(space: Space, earlier: Sequence[Earlier]) -> list[Params]:
    """Each search's winner, then runners-up that differ from it."""
    ranked = [_distinct(space, results) for results in earlier]
    in_turns = [params for params in chain(*zip_longest(*ranked)) if params is not None]
    return in_turns[: max(LEADERS, len(earlier))]


def moved(space: Space, theirs: Params) -> Params:
    return space.active({p.name: _nearest(p, theirs) for p in space.params})


def _distinct(space: Space, results: Earlier) -> list[Params]:
    chosen: list[Params] = []
    for theirs, _ in results[: min(TOP, -(-len(results) // 2))]:
        params = moved(space, theirs)
        point = space.encode(params)
        distances = (math.dist(point, space.encode(other)) for other in chosen)
        if all(distance >= APART * math.sqrt(len(point)) for distance in distances):
            chosen.append(params)
    return chosen


def _nearest(param: Param, theirs: Params) -> Value:
    """Their value as this space allows it; the starting value where it has nothing like it."""
    value: Value = theirs.get(param.name, param.init)
    if (index := position(value, param.values)) is not None:
        return param.values[index]
    if not (is_number(value) and param.ordered):
        return param.init
    if param.values:
        return min(param.values, key=lambda other: abs(other - value))
    if param.zero and value == 0:
        return param.nth(0)
    value = min(max(value, param.low), param.high)
    return param.decode(param.encode(value)) if param.step else float(value)
