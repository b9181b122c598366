import random

import pytest
from reporting.searches import BATCH, LR, Scripted, sampled

from autoft.core import events
from autoft.core.space import Param
from autoft.reporting.advice import advice, importance

ABC = [Param(name, "float", 3.0, 2.0, 6.0) for name in "abc"]


def tips(search):
    return "\n".join(advice(search.record, "out"))


def bowl(values):
    return -2 * (values["a"] - 4.4) ** 2 - 3 * (values["b"] - 4) ** 2 - (values["c"] - 3.2) ** 2


@pytest.mark.parametrize(("mode", "sign"), [("max", 1), ("min", -1)])
def test_a_function_whose_answer_is_known(mode, sign):
    """Uniform on [2, 6], 2a has a variance of 5.33, (b - 4)^2 one of 1.42, and c has no effect."""
    search = sampled(lambda v: sign * (2 * v["a"] - (v["b"] - 4) ** 2), 120, ABC, mode=mode)
    assert importance(search.record) == pytest.approx({"a": 0.79, "b": 0.21, "c": 0}, abs=0.05)
    bound, idle = advice(search.record, "out")[:2]
    assert bound.startswith("The best values of a press on its upper bound, 6. Widen")
    assert idle.startswith("c made no visible difference")
    assert "of b" not in tips(search) and "of c" not in tips(search)


@pytest.mark.parametrize("seed", range(5))
def test_silence_on_an_inner_optimum_and_on_noise(seed):
    noise = random.Random(seed + 100)
    for function in (bowl, lambda _: noise.random()):
        said = tips(sampled(function, 40, ABC, seed))
        assert "bound" not in said and "difference" not in said


def test_silence_with_few_trials():
    search = sampled(lambda v: v["a"], 4, ABC)
    assert importance(search.record) is None and tips(search) == ""


def test_a_cliff_does_not_make_the_rest_look_idle():
    search = sampled(lambda v: 0.1 if v["a"] > 5 else 0.9 + 0.005 * v["c"], 60, ABC)
    assert importance(search.record)["c"] < 0.05
    assert "c made no" not in tips(search)


@pytest.mark.parametrize(
    ("param", "slope", "advised"),
    [
        (Param("x", "float", 0.3, 0.1, 0.5), -1, "lower bound, 0.1"),
        (Param("x", "int", 4, 2, 31, step=2), 1, "upper bound, 30"),
        (Param("x", "float", 0.3, 0.0, 0.5), -1, None),
        (Param("x", "float", 0.3, 0.1, 1.0), 1, None),
        (Param("x", "int", 4, 1, 30, step=1), -1, None),
    ],
)
def test_only_a_bound_that_can_move_is_named(param, slope, advised):
    said = tips(sampled(lambda v: slope * v["x"], 60, [param]))
    assert advised in said if advised else "bound" not in said


@pytest.mark.parametrize(
    ("reason", "fails", "advised"),
    [
        ("out of memory", lambda v: v["batch_size"] > 64, True),
        ("exit status 1", lambda v: v["batch_size"] > 64, False),
        ("out of memory", lambda v: random.Random(v["lr"]).random() < 0.3, False),
    ],
)
def test_out_of_memory(reason, fails, advised):
    search, rng = Scripted((LR, BATCH)), random.Random(1)
    for values in [search.draw(rng) for _ in range(40)]:
        search.fail(reason, "", values) if fails(values) else search.finish(rng.random(), values)
    named = [tip.split(" ran")[0] for tip in advice(search.record, "out") if "memory" in tip]
    assert named == (["batch_size above 64"] if advised else [])


@pytest.mark.parametrize(
    ("scores", "why", "options", "advised"),
    [
        (range(12), events.BUDGET_SPENT, {}, "autoft resume out --budget 40"),
        (range(12), events.BUDGET_SPENT, {"budget": "1h"}, "--budget 120m"),
        (range(12), events.BUDGET_SPENT, {"popsize": 4, "round": 3}, "out --round 6"),
        (range(12), events.SPACE_USED_UP, {}, None),
        (range(12), events.BUDGET_SPENT, {"mode": "min"}, None),
        ([1, 2, 3, 9, 4, 5, 6, 7, 8, 2, 3, 12], events.BUDGET_SPENT, {}, None),
        ([1, 2, 3, 9, 4, 5, 6, 7, 8, 9.01, 9.02, 9.03], events.BUDGET_SPENT, {}, None),
    ],
)
def test_still_improving(scores, why, options, advised):
    search = Scripted(**options)
    for score in scores:
        search.finish(float(score))
    said = tips(search.close(why))
    assert said.endswith(advised) if advised else "improving" not in said


def test_a_script_that_ignores_its_flags():
    assert advice(sampled(lambda _: 0.5, 12).record, "out") == [
        "Every finished trial has the same score. Check that the script uses the tuned values."
    ]
