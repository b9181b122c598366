"""Changes to a parameter's range. Each result is valid in a parameter file."""

from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from itertools import pairwise

from autoft.core.record import Record
from autoft.core.space import Param, Value, is_number
from autoft.reporting import formatting
from autoft.reporting.account.causes import Condition


def bounds(param: Param) -> tuple[Value, Value]:
    """The least and the greatest value of an ordered parameter."""
    return param.nth(0), param.nth(param.count - 1) if param.count else param.high


def span_text(record: Record, low: Value, high: Value) -> str:
    first, last = formatting.brief(record, low), formatting.brief(record, high)
    return first if first == last else f"{first} to {last}"


def text(record: Record, param: Param) -> str:
    if param.values:
        return ", ".join(formatting.brief(record, value) for value in param.values)
    return span_text(record, *bounds(param))


def reaches(param: Param, condition: Condition) -> bool:
    """Whether a value of the parameter meets the condition."""
    return any(map(condition.includes, param.values or bounds(param)))


def share(whole: Param, part: Param) -> float:
    """How much of a range a narrower one keeps."""
    if whole.values:
        return len(part.values) / len(whole.values)
    return (whole.encode(part.high) - whole.encode(part.nth(0))) / 2


def within(param: Param, low: float, high: float) -> Param:
    """`low` and `high` are values that the parameter can take. They are rounded outwards."""
    if param.values:
        return replace(param, values=[value for value in param.values if low <= value <= high])
    if not param.step:
        width = high - low
        low, high = _rounded(low, ROUND_FLOOR, width), _rounded(high, ROUND_CEILING, width)
    high = min(max(high, param.low), param.high)
    return replace(param, low=max(low, param.low), high=high, zero=param.zero and low == 0)


def without(param: Param, condition: Condition, worked: list[Value]) -> Param:
    """A range ends halfway between the values that worked and those that meet the condition."""
    if param.values:
        return replace(param, values=[v for v in param.values if not condition.includes(v)])
    limit, is_upper = condition.value, condition.relation == ">="
    worked = [value for value in worked if is_number(value)] or [limit]
    last = max(worked) if is_upper else min(worked)
    middle = param.decode((param.encode(last) + param.encode(limit)) / 2)
    if not param.step:
        middle = _rounded(
            middle, ROUND_CEILING if is_upper else ROUND_FLOOR, param.high - param.low
        )
    limit = middle if min(last, limit) < middle < max(last, limit) else last
    limit = min(max(limit, param.low), param.high)
    return replace(param, high=limit) if is_upper else replace(param, low=limit, zero=False)


def widened(param: Param, upwards: bool) -> Param:
    """Unchanged where a bound looks natural: no dropout, one layer, the whole of a fraction."""
    if not param.ordered:
        return param
    low, high = bounds(param)
    whole = isinstance(low, int) and isinstance(high, int)
    is_fraction = not whole and low >= 0 and 0.9 <= high <= 1 and not param.log
    if is_fraction if upwards else (low == 0 or (whole and low == 1)):
        return param
    if param.values:
        return _with_next_choice(param, upwards, whole)
    if upwards:
        value = 10 * high if param.log and not param.step else 2 * high - low
        if not whole and low >= 0 and high < 0.9 and not param.log:
            value = min(value, 0.95)
    else:
        value = low / 10 if param.log and not param.step else 2 * low - high
        if low > 0:
            value = max(value, low / 10 if param.log or param.step else 0.0)
    if param.step:  # the old values stay on the grid
        value = param.nth(0) + int((value - low) / param.step) * param.step
    value = round(value) if whole else float(f"{value:.10g}")
    return replace(param, high=value) if upwards else replace(param, low=value)


def _with_next_choice(param: Param, upwards: bool, whole: bool) -> Param:
    """Continues the list: 8, 16, 32 gets 64, and 2, 3, 4 gets 5."""
    values = param.values if upwards else param.values[::-1]
    if len(values) < 2:
        return param
    steps = {round(after - before, 10) for before, after in pairwise(values)}
    if (len(steps) == 1 and len(values) > 2) or min(values) <= 0:
        value = 2 * values[-1] - values[-2]
    else:
        value = values[-1] ** 2 / values[-2]
    value = round(value) if whole else float(f"{value:.3g}")
    leaves_fractions = not whole and values[-1] < 1 <= value
    if value in values or value * values[-1] <= 0 or leaves_fractions:
        return param
    return replace(param, values=sorted([*values, value]))


def _rounded(value: float, rounding: str, width: float) -> float:
    """To two digits, or more where the range is narrow beside its values."""
    digits = 2 if width >= abs(value) / 2 else 6
    return float(Context(digits, rounding).plus(Decimal(f"{value:.10g}")))
