from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoft.storage.paramfile import read_params


def space_of(*entries):
    return read_params({"param_list": list(entries)}).space


def param(kind, low, high, **more):
    return space_of(dict(name="p", type=kind, greater_than=low, lower_than=high, **more)).params[0]


@given(st.integers(1, 1000), st.integers(0, 10**6), st.sampled_from(["log", "linear"]), st.data())
def test_every_int_survives_the_round_trip(low, width, scale, data):
    p = param("int", low, low + width, scale=scale)
    value = data.draw(st.integers(low, low + width))
    assert (p.decode(-1), p.decode(1), p.decode(p.encode(value))) == (low, low + width, value)
    assert type(p.decode(0.3)) is int


@given(
    st.floats(1e-9, 10), st.floats(1.001, 1e6), st.sampled_from(["log", "linear"]), st.floats(-2, 2)
)
def test_floats_stay_within_their_bounds(low, ratio, scale, x):
    p = param("float", low, low * ratio, scale=scale)
    assert p.decode(-1) == low <= p.decode(x) <= low * ratio == p.decode(1)


def test_the_ends_of_a_grid_are_drawn_as_often_as_the_rest():
    p = param("int", 8, 32, step=8)
    drawn = Counter(map(p.decode, np.linspace(-0.999, 0.999, 400)))
    assert drawn == {8: 100, 16: 100, 24: 100, 32: 100}


def test_float_steps_are_clean():
    p = param("float", -0.2, 0.3, step=0.1)
    assert [repr(p.nth(n)) for n in range(p.count)] == ["-0.2", "-0.1", "0.0", "0.1", "0.2", "0.3"]


@pytest.mark.parametrize(
    ("low", "high", "log"), [(1e-5, 1e-3, True), (0.07, 7, True), (1, 99, False), (0, 1e6, False)]
)
def test_the_scale_follows_from_the_bounds(low, high, log):
    assert param("float", low, high).log is log


def test_when_applies_through_a_chain_in_any_order():
    space = space_of(
        dict(name="damp", type="int", greater_than=1, lower_than=2, when={"nesterov": True}),
        dict(name="nesterov", type="flag", init_value=True, when={"opt": ["sgd", "lars"]}),
        dict(name="opt", type="choice", values=["adam", "sgd", "lars"]),
    )
    assert space.initial == {"opt": "adam"}
    assert space.decode([1, 1, 0]) == {"damp": 2, "nesterov": True, "opt": "sgd"}
    assert len(list(space.configurations())) == 7


@pytest.mark.parametrize(("kind", "high", "least"), [("float", 0.1, 1e-4), ("int", 500, 1)])
def test_a_log_range_from_zero(kind, high, least):
    p = space_of(dict(name="p", type=kind, min=0, max=high, scale="log", init_value=0)).params[0]
    drawn = [p.decode(x) for x in np.linspace(-1, 1, 1001)]
    assert drawn == sorted(drawn) and drawn.count(0) == 150 and drawn[-1] == high
    assert drawn[150] == pytest.approx(least)
    assert [p.decode(p.encode(value)) for value in drawn] == pytest.approx(drawn)
    assert kind == "float" or list(map(p.nth, range(p.count))) == list(range(501))


def test_only_the_baseline_lies_at_zero_below_a_log_range():
    p = param("float", 1e-5, 0.1, init_value=0)
    assert (p.init, p.encode(0), p.decode(-1)) == (0, -1, 1e-5)


def test_formulas_are_in_a_configuration_but_not_in_a_point():
    space = space_of(
        dict(name="steps", formula="max(1, 64 // data.batch-size) * accumulate"),
        dict(name="accumulate", formula="data.batch_size / 12", type="int"),
        dict(name="data.batch-size", type="choice", values=[16, 128]),
        dict(name="r", type="int", min=1, max=2, when={"data.batch-size": 128}),
        dict(name="alpha", formula="2 * r"),
    )
    assert space.initial == {"data.batch-size": 16, "accumulate": 1, "steps": 4}
    large = {"data.batch-size": 128, "r": 2, "accumulate": 11, "steps": 11, "alpha": 4}
    assert space.decode([1, 1]) == large == list(space.configurations())[-1]
    assert len(space.encode(large)) == 2
