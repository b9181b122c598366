"""What an earlier trial means in a changed search space."""

import math

from autoft.core.space import Param, Params, Space, Value, is_number, position


def in_new_space(space: Space, params: Params, own_values: Params) -> Params | None:
    """The trial's values under the new names; None if its score says nothing exact about them.

    `own_values` are those that the script uses for a parameter that it is not given.
    """
    used = own_values | params
    projected = space.active(
        {param.name: used.get(param.name, param.init) for param in space.params}
    )
    # What the trial ran with must be what a trial of this configuration would run with now.
    now = own_values | projected
    for name in {*params, *projected}:
        if name not in used or name not in now or position(used[name], [now[name]]) is None:
            return None
    searched = [param for param in space.params if param.name in projected]
    if not all(_has_place(param, projected[param.name]) for param in searched):
        return None
    return projected | {param.name: _own_form(param, projected[param.name]) for param in searched}


def point_of(space: Space, params: Params) -> list[float]:
    """Past -1 or 1 for a value outside a narrowed range, where it still informs the model."""
    point = []
    for param in space.params:
        value: Value = params.get(param.name, param.init)
        if not _has_place(param, value):
            value = param.init
        if param.values or value == 0 or param.low <= value <= param.high:
            point.append(param.encode(value))
            continue
        start, end = param.span
        point.append(2 * ((math.log(value) if param.log else value) - start) / (end - start) - 1)
    return point


def _has_place(param: Param, value: Value) -> bool:
    if param.values:
        return position(value, param.values) is not None
    if not is_number(value) or param.low == param.high:
        return bool(value == param.low)
    if value == 0:
        return param.zero or param.low <= 0 <= param.high
    return value > 0 or not param.log


def _own_form(param: Param, value: Value) -> Value:
    """0 and 0.0 are one configuration."""
    if param.values:
        return param.values[position(value, param.values) or 0]
    return float(value) if param.type == "float" else value
