import random
from dataclasses import replace

import pytest
from reporting.searches import BATCH, LR, MOMENTUM, OPTIMIZER, Scripted, sampled

from autoft.core import events
from autoft.core.space import Param
from autoft.core.trial import NOT_FINITE
from autoft.reporting.account import ranges
from autoft.reporting.account.advice import advice, not_known
from autoft.reporting.files import next_search
from autoft.storage.paramfile import read_params
from benchmarks import advice as calibration

ABC = [Param(name, "float", 3.0, 2.0, 6.0) for name in "abc"]
RISING = [*[1.0] * 9, 1.1, 5, 9]
RANK = Param("lora_r", "choice", 8, values=[4, 8, 16, 32])


def tips(search):
    return "\n".join(tip.text for tip in advice(search.record))


def changes(search, kind):
    return {tip.param.name: tip.param for tip in advice(search.record) if tip.kind == kind}


def bowl(values):
    return -2 * (values["a"] - 4.4) ** 2 - 3 * (values["b"] - 4) ** 2 - (values["c"] - 3.2) ** 2


def with_failures(params, reason_for, trials=40):
    search, rng = Scripted(params), random.Random(1)
    for values in [search.draw(rng) for _ in range(trials)]:
        if reason := reason_for(values):
            search.fail(reason, "", values)
        else:
            search.finish(rng.random(), values)
    return search


def test_advice_is_rarely_wrong_on_simulated_searches():
    """A short form of benchmarks/advice.py, with the strategy that costs the least."""
    options = dict(tuning_strategy="random", evaluator="fulltrail")
    tasks = [calibration.simulated(instance) for instance in range(8)]
    seeds = [(task, seed) for task in tasks for seed in range(8)]
    counts = calibration.count(calibration.play(*job, **options) for job in seeds)
    assert all(count["wrong"] <= 1 for count in counts.values()), counts
    assert counts["avoid"]["found"] >= 15 and counts["narrow"]["found"] >= 15


@pytest.mark.parametrize(("mode", "sign"), [("max", 1), ("min", -1)])
def test_a_function_whose_answer_is_known(mode, sign):
    """a is best beyond its upper bound, and b is best at 4. c has no effect."""
    search = sampled(lambda v: sign * (v["a"] - (v["b"] - 4) ** 2), 200, ABC, mode=mode)
    assert [(p.name, p.high > 6) for p in changes(search, "widen").values()] == [("a", True)]
    narrowed = changes(search, "narrow")
    assert set(narrowed) == {"a", "b"} and 2 < narrowed["b"].low < 4 < narrowed["b"].high < 6
    assert not_known(search.record) == ["Not known from these trials: a better range for c."]


def test_all_leaders_use_the_largest_choice():
    search = sampled(lambda v: v["lora_r"] / 8 - (v["a"] - 4) ** 2, 60, [RANK, ABC[0]])
    assert changes(search, "widen")["lora_r"].values[-2:] == [32, 64]
    few = Scripted([RANK, ABC[0]])
    for a in (3.0, 4.0, 5.0):
        few.finish(a, {"lora_r": 32, "a": a})
    assert "at its largest value, 32. It is not known whether" in not_known(few.record)[0]


@pytest.mark.parametrize("seed", range(5))
def test_silence_on_an_inner_optimum_and_on_noise(seed):
    noise = random.Random(seed + 100)
    for function in (bowl, lambda _: noise.random()):
        search = sampled(function, 40, ABC, seed)
        assert not changes(search, "widen")


def test_silence_with_few_trials():
    search = sampled(lambda v: v["a"], 4, ABC)
    assert tips(search) == "" and "Not known" in not_known(search.record)[-1]


@pytest.mark.parametrize(
    ("param", "upwards", "expected"),
    [
        (Param("x", "float", 0.3, 0.1, 0.5), False, (0, 0.5)),
        (Param("x", "float", 0.3, 0.1, 0.6), True, (0.1, 0.95)),
        (Param("x", "int", 4, 2, 31, step=2), True, (2, 58)),
        (Param("x", "int", 8, 8, 64, step=8), False, (8, 64)),
        (Param("x", "float", 0.3, 0.0, 0.5), False, (0, 0.5)),
        (Param("x", "float", 0.3, 0.1, 1.0), True, (0.1, 1)),
        (Param("x", "int", 4, 1, 30, step=1), False, (1, 30)),
        (Param("x", "choice", 2, values=[2, 3, 4]), True, (2, 5)),
        (Param("x", "choice", 0.9, values=[0.9, 0.99]), True, (0.9, 0.99)),
        (Param("x", "bool", True, values=[False, True]), True, (False, True)),
        (replace(LR, zero=True), False, (0, 0.1)),
        (LR, False, (1e-6, 0.1)),
    ],
)
def test_only_a_bound_that_can_move_is_moved(param, upwards, expected):
    assert ranges.bounds(ranges.widened(param, upwards)) == expected


@pytest.mark.parametrize(
    ("reason", "fails", "said"),
    [
        ("out of memory", lambda v: v["batch_size"] > 64, "With batch_size >= 72, "),
        (NOT_FINITE, lambda v: v["lr"] > 0.01, "trials diverged and none worked"),
        ("exit status 1", lambda v: v["optimizer"] == "lion", "Next, try adamw, sgd."),
        ("out of memory", lambda v: random.Random(v["lr"]).random() < 0.3, None),
    ],
)
def test_values_that_fail_are_left_out(reason, fails, said):
    search = with_failures((LR, BATCH, OPTIMIZER), lambda v: fails(v) and reason)
    assert said in tips(search) if said else tips(search) == ""


def test_the_next_file_is_valid_and_an_edited_one_stays(tmp_path):
    decay = Param("decay", "float", 0.0, 1e-4, 0.1, log=True, zero=True, via="env")
    formula = Param("steps", "formula", formula="1 + momentum")
    params = LR, BATCH, OPTIMIZER, MOMENTUM, decay, formula
    search = with_failures(params, lambda v: v["optimizer"] == "sgd" and "exit status 1")
    path = tmp_path / "next_params.yaml"
    next_search.write_next_params(search.record, tmp_path)
    file = read_params(path)
    assert (file.options["metric"], file.options["mode"]) == ("accuracy", "max")
    kept = [LR, BATCH, replace(OPTIMIZER, values=["adamw", "lion"]), decay]
    assert list(file.space.entries) == kept

    written = path.read_text()
    next_search.write_next_params(Scripted().record, tmp_path)
    assert not path.exists()
    path.write_text(written + "budget: 8h\n")
    next_search.write_next_params(search.record, tmp_path)
    assert path.read_text().endswith("budget: 8h\n")
    newer = tmp_path / "next_params_2.yaml"
    assert newer.read_text() == written
    assert next_search.next_command(search.record, str(tmp_path)).endswith(str(newer))


@pytest.mark.parametrize(
    ("scores", "why", "options", "advised"),
    [
        (RISING, events.BUDGET_SPENT, {}, "autoft resume out --budget 40"),
        (RISING, events.BUDGET_SPENT, {"budget": "1h"}, "--budget 120m"),
        (RISING, events.BUDGET_SPENT, {"popsize": 4, "round": 3}, "out --round 6"),
        (RISING, events.SPACE_USED_UP, {}, None),
        (RISING, events.BUDGET_SPENT, {"mode": "min"}, None),
        ([1, 2, 3, 9, 4, 5, 6, 7, 8, 2, 3, 10], events.BUDGET_SPENT, {}, None),
        ([1, 2, 3, 9, 4, 5, 6, 7, 8, 9.01, 9.02, 9.03], events.BUDGET_SPENT, {}, None),
    ],
)
def test_still_improving(scores, why, options, advised):
    search = Scripted(**options)
    for score in scores:
        search.finish(float(score))
    command = next_search.next_command(search.close(why).record, "out")
    assert command.endswith(advised) if advised else command is None


def test_a_script_that_ignores_its_flags():
    assert tips(sampled(lambda _: 0.5, 12)).startswith("Every finished trial has the same score.")
