"""Which earlier trials are comparable in a changed space."""

import pytest

from autoft.core.space_change import in_new_space, point_of
from autoft.storage.paramfile import read_params

LR = dict(name="lr", type="float", min=1e-3, max=1e-1)
OWN = {"lr": 0.01, "rank": 8, "alpha": 16}


def space_of(*entries):
    return read_params({"param_list": list(entries)}).space


@pytest.mark.parametrize(
    ("entries", "params", "now"),
    [
        ([LR], {"lr": 1.0}, {"lr": 1.0}),
        ([LR], {"lr": 0.1, "rank": 8}, {"lr": 0.1}),
        ([LR], {"lr": 0.1, "rank": 4}, None),
        ([LR, dict(name="rank", type="int", min=4, max=64)], {"lr": 0.1}, {"lr": 0.1, "rank": 8}),
        ([LR, dict(name="rank", type="choice", values=[4, 16])], {"lr": 0.1}, None),
        ([LR, dict(name="unknown", type="bool")], {"lr": 0.1}, None),
        ([LR | {"min": 0.1}], {"lr": 0.01}, None),
        ([LR | {"min": 0.1}], {"lr": 0.1}, {"lr": 0.1}),
        ([LR, dict(name="alpha", formula="160 * lr")], {"lr": 0.1}, {"lr": 0.1, "alpha": 16}),
        ([LR, dict(name="alpha", formula="160 * lr")], {"lr": 0.01}, None),
    ],
)
def test_what_is_comparable(entries, params, now):
    assert in_new_space(space_of(*entries), params, OWN) == now


def test_a_value_outside_a_narrowed_range_keeps_its_distance():
    assert point_of(space_of(LR), {"lr": 1.0}) == [pytest.approx(2.0)]
