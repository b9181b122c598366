import random
from dataclasses import replace

import pytest
import yaml
from reporting.searches import BATCH, LR, MOMENTUM, OPTIMIZER, Scripted, sampled

from autoft.core import events
from autoft.core.space import Param
from autoft.core.trial import NOT_FINITE
from autoft.reporting.account import ranges
from autoft.reporting.account.whole import account_of
from autoft.reporting.files import next_search
from autoft.storage.paramfile import read_params
from benchmarks import advice as calibration

ABC = [Param(name, "float", 3.0, 2.0, 6.0) for name in "abc"]
RISING = [*[1.0] * 9, 1.1, 5, 9]
RANK = Param("lora_r", "choice", 8, values=[4, 8, 16, 32])


def advice(search):
    return account_of(search.record).advice


def tips(search):
    return "\n".join(tip.text for tip in advice(search).tips)


def next_space(search):
    return read_params(yaml.safe_load(next_search.next_params(search.record, advice(search)))).space


def bowl(values):
    return -2 * (values["a"] - 4.4) ** 2 - 3 * (values["b"] - 4) ** 2 - (values["c"] - 3.2) ** 2


def with_failures(params, reason_for, trials=40, **options):
    search, rng = Scripted(params, **options), random.Random(1)
    for values in [search.draw(rng) for _ in range(trials)]:
        if reason := reason_for(values):
            search.fail(reason, "", values)
        else:
            search.finish(rng.random(), values)
    return search


def test_advice_keeps_the_best_region_of_simulated_searches():
    """A short form of benchmarks/advice.py, with the strategy that costs the least."""
    options, spaces = dict(tuning_strategy="random", evaluator="fulltrail"), []
    for task in map(calibration.simulated, range(6)):
        for seed in range(6):
            if file := calibration.advised(calibration.first_search(task, seed, **options)[1]):
                spaces.append((calibration.truth_of(task), read_params(file).space))
    assert len(spaces) >= 18 and sum(truth.is_lost(space) for truth, space in spaces) <= 1
    truth, space = spaces[0]
    lowest_rates = replace(space.params[0], low=1e-5, high=2e-5)
    assert truth.is_lost(replace(space, params=(lowest_rates,)))


@pytest.mark.parametrize(("mode", "sign"), [("max", 1), ("min", -1)])
def test_a_function_whose_answer_is_known(mode, sign):
    """a is best beyond its upper bound, and b is best at 4. c has no effect."""
    search = sampled(lambda v: sign * (v["a"] - (v["b"] - 4) ** 2), 200, ABC, mode=mode)
    account = account_of(search.record)
    assert account.matters == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.1)
    assert account.matters_text.endswith("no effect stands out from the noise for c.")
    a, b, c = next_space(search).params
    assert a.low > 2 and a.high > 6 and 2 < b.low < 4 < b.high < 6 and (c.low, c.high) == (2, 6)


@pytest.mark.parametrize("name", ["patience", "batch_size"])
def test_all_leaders_use_the_largest_choice(name):
    search = Scripted([replace(RANK, name=name), ABC[0]])
    for a in (3.0, 4.0, 5.0):
        search.finish(a, {name: 32, "a": a})
    assert next_space(search).params[0].values == [4, 8, 16, 32, 64]
    said = "The largest that has worked is 32; more may not fit in memory." in tips(search)
    assert said == (name == "batch_size")


def test_a_larger_rank_is_offered_where_the_batch_size_explains_the_lack_of_memory():
    search = Scripted([RANK, BATCH])
    for size in (8, 16, 24, 32, 40, 48):
        search.finish(size, {"lora_r": 32, "batch_size": size})
    for size in (64, 96):
        search.fail("out of memory", "", {"lora_r": 16, "batch_size": size})
    rank, batch = next_space(search).params
    assert (rank.values[-1], batch.high) == (64, 56)
    assert tips(search).count("more may not fit in memory") == 2


def test_nothing_larger_is_offered_once_memory_has_run_out():
    search = Scripted([replace(RANK, name="batch_size"), ABC[0]])
    for a in (3.0, 4.0, 5.0):
        search.finish(a, {"batch_size": 32, "a": a})
    search.fail("out of memory", "", {"batch_size": 32, "a": 4.5})
    assert not advice(search).changed


@pytest.mark.parametrize("seed", range(5))
def test_no_wider_range_around_an_inner_optimum(seed):
    assert "widen" not in [tip.kind for tip in advice(sampled(bowl, 40, ABC, seed)).tips]


def test_in_noise_a_parameter_rarely_stands_out():
    noise = random.Random(100)
    searches = [sampled(lambda _: noise.random(), 40, ABC, seed) for seed in range(60)]
    assert sum(bool(account_of(search.record).matters) for search in searches) <= 4


def test_silence_with_few_trials():
    account = account_of(sampled(lambda v: v["a"], 4, ABC).record)
    assert not account.matters and not account.advice.tips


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
        (
            "out of memory",
            lambda v: v["batch_size"] > 64,
            "Trials with batch_size >= 72 ran out of memory",
        ),
        (NOT_FINITE, lambda v: v["lr"] > 0.01, "diverged. Next, try lr 1e-5 to 0.0"),
        ("exit status 1", lambda v: v["optimizer"] == "lion", "Next, try optimizer adamw, sgd."),
        ("out of memory", lambda v: random.Random(v["lr"]).random() < 0.3, None),
    ],
)
def test_values_that_fail_are_left_out(reason, fails, said):
    search = with_failures((LR, BATCH, OPTIMIZER), lambda v: fails(v) and reason)
    assert said in tips(search) if said else tips(search) == ""


@pytest.mark.parametrize("seed", range(4))
def test_a_pair_that_crashes_is_left_out_and_the_winner_stays(seed):
    def crashes(values):
        return values["optimizer"] == "lion" and values["lora_r"] >= 16

    search = with_failures(
        (RANK, OPTIMIZER, LR), lambda v: crashes(v) and "exit status 1", 99 + seed
    )
    rank, optimizer, _ = next_space(search).params
    pairs = [{"lora_r": r, "optimizer": name} for r in rank.values for name in optimizer.values]
    assert not any(map(crashes, pairs))
    assert any(pair.items() <= search.record.history.best.params.items() for pair in pairs)


@pytest.mark.parametrize("formula", [[], [Param("steps", "formula", 6, formula="2 * a")]])
def test_a_parameter_with_no_effect_is_not_searched_again(formula):
    search = with_failures((BATCH, ABC[0], *formula), lambda v: v["batch_size"] > 64 and "timeout")
    search.emit(events.Dropped("a", "the script ignores it"))
    search.record.recipe.own_values["a"] = 3.0
    space = next_space(search)
    assert [(p.name, p.values) for p in space.params[1:]] == [("a", [3.0])] * len(formula)
    assert list(space.formulas) == formula


def test_a_pair_with_a_value_in_the_middle_is_found():
    def crashes(values):
        return values["optimizer"] == "lion" and values["lora_r"] == 16 and "exit status 1"

    search = with_failures((RANK, OPTIMIZER, LR), crashes, 100)
    assert "Trials with lora_r = 16 and optimizer = lion failed." in tips(search)


def test_a_value_that_has_failed_only_beside_one_other_stays():
    search = Scripted((RANK, OPTIMIZER, LR))
    for number in range(40):
        search.finish(0.5 + number / 100, {"lora_r": RANK.values[number % 4]})
    for lr in (1e-5, 1e-4, 1e-2):
        search.fail("exit status 1", "", {"optimizer": "lion", "lora_r": 16, "lr": lr})
    assert "optimizer" not in advice(search).changed
    search.fail("exit status 1", "", {"optimizer": "lion", "lora_r": 4})
    assert advice(search).changed["optimizer"].values == ["adamw", "sgd"]


def test_the_next_search_starts_where_a_trial_has_run_and_keeps_the_objectives():
    objectives = dict(more_metrics=["latency"], more_modes=["min"])
    search = with_failures((LR, BATCH), lambda v: v["batch_size"] < 48 and "timeout", **objectives)
    file = read_params(yaml.safe_load(next_search.next_params(search.record, advice(search))))
    assert file.space.initial == search.record.history.best.params
    assert file.options.items() >= objectives.items()


def test_the_next_file_is_valid_and_an_edited_one_stays(tmp_path):
    decay = Param("decay", "float", 0.0, 1e-4, 0.1, log=True, zero=True, via="env")
    formula = Param("steps", "formula", formula="1 + momentum")
    params = LR, BATCH, OPTIMIZER, MOMENTUM, decay, formula
    search = with_failures(params, lambda v: v["optimizer"] == "sgd" and "exit status 1")
    path = tmp_path / "next_params.yaml"
    next_search.write_next_params(search.record, advice(search), tmp_path)
    file = read_params(path)
    assert (file.options["metric"], file.options["mode"]) == ("accuracy", "max")
    kept = [LR, BATCH, replace(OPTIMIZER, values=["adamw", "lion"]), decay]
    assert list(file.space.entries) == kept

    written = path.read_text()
    next_search.write_next_params(Scripted().record, advice(Scripted()), tmp_path)
    assert not path.exists()
    path.write_text(written + "budget: 8h\n")
    next_search.write_next_params(search.record, advice(search), tmp_path)
    assert path.read_text().endswith("budget: 8h\n")
    newer = tmp_path / "next_params_2.yaml"
    assert newer.read_text() == written
    assert next_search.next_command(search.record, advice(search), str(tmp_path)).endswith(
        str(newer)
    )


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
    command = next_search.next_command(search.close(why).record, advice(search), "out")
    assert command.endswith(advised) if advised else command is None


def test_a_script_that_ignores_its_flags():
    assert tips(sampled(lambda _: 0.5, 12)).startswith("Every finished trial has the same score.")
