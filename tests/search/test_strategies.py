import math
import statistics

import numpy as np
import pytest
from search.tuning import (
    STRATEGIES,
    bowl,
    choice,
    in_state,
    number,
    run,
    search_of,
    tried,
    whole,
)

from autoft.strategies import pshe2


@pytest.mark.parametrize(("strategy", "trials"), [("gp", 12), ("pshe2", 100), ("hazero", 100)])
@pytest.mark.parametrize("mode", ["max", "min"])
def test_it_gathers_at_the_optimum(strategy, trials, mode):
    search = search_of(strategy=strategy, evaluator="fulltrail", mode=mode)
    run(search, lambda params: bowl(params) * (1 if mode == "max" else -1), trials)
    assert bowl(search.best.params) > -0.002
    late = [bowl(params) for params in tried(search)[trials // 2 :]]
    assert statistics.median(late) > -0.05  # random points have -0.2


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "objective",
    [
        lambda params: 0.0,
        lambda params: None,
        lambda params: round(params["x"]),
        lambda params: [1.7e308 * (2 * params["x"] - 1)] * 3,
        lambda params: [1e-320 * params["x"]] * 3,
    ],
    ids=["constant", "all fail", "ties", "huge", "tiny"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_scores_never_end_a_search(strategy, objective):
    search = run(search_of(strategy=strategy), objective, 16)
    assert len(search.trials) == 16
    assert all(0 <= value <= 1 for params in tried(search) for value in params.values())


def test_gp_is_not_blinded_by_an_outlier():
    search = search_of(mode="min")
    run(search, lambda params: 1e30 if params["x"] == 0.9 else -bowl(params), 25)
    assert search.best.score < 0.005


def test_gp_goes_on_when_the_fit_fails(monkeypatch):
    def singular(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("autoft.search.gp.kernel.inverse_cholesky", singular)
    assert run(search_of(), bowl, 20).best.score > -0.02


def test_gp_steers_away_from_crashes():
    search = run(search_of(), lambda params: None if params["x"] > 0.4 else bowl(params), 30)
    assert search.best.score > -0.002
    assert sum(trial.id >= 10 for trial in in_state(search, "failed")) <= 6  # at random: 12


def test_gp_handles_every_type_and_conditions():
    def objective(params):
        momentum = 0.5 - abs(params["momentum"] - 0.2) if params["optimizer"] == "sgd" else 0
        rest = abs(math.log10(params["lr"]) + 4) + abs(params["batch"] - 48) / 64
        return momentum + params["bias"] / 2 - rest / 2

    search = search_of(
        number("lr", 1e-6, 1e-1, 1e-2),
        whole("batch", 8, 64, 8, step=8),
        choice("optimizer", "adam", "sgd", "lion"),
        number("momentum", when={"optimizer": "sgd"}),
        {"name": "bias", "type": "bool", "init_value": False},
        {"name": "amp", "type": "flag", "init_value": False},
        choice("layers", [1, 2], None),
    )
    best = run(search, objective, 45).best
    assert (best.params["optimizer"], best.params["bias"]) == ("sgd", True)
    assert best.score > 0.75


def test_gp_keeps_clear_of_open_trials():
    search = run(search_of(), lambda params: math.sin(9 * params["x"]) + bowl(params), 6)
    points = [search.propose().point for _ in range(4)]
    assert min(math.dist(a, b) for i, a in enumerate(points) for b in points[:i]) > 0.015


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_strategy_waits_for_a_round(strategy):
    search = search_of(strategy=strategy, evaluator="fulltrail", popsize=2)
    assert all(search.ask() for _ in range(12))


def test_jitter_reaches_a_share_of_the_way_to_each_bound():
    moved = pshe2.jitter(np.full(2000, 0.5), 0.2, np.random.default_rng(0))
    assert (moved.min(), moved.max()) == pytest.approx((0.2, 0.6), abs=0.005)


def test_a_particle_is_pulled_towards_the_swarms_best():
    search = run(search_of(strategy="pshe2", evaluator="fulltrail", popsize=2), bowl, 2)
    swarm = pshe2.Swarm(2, 2)
    swarm.move(search.history, search.history.results)
    points, leader = np.array([trial.point for trial in search.trials]), search.best.point
    assert swarm.position == pytest.approx(points + pshe2.ALPHA**2 * (leader - points))


def test_hazero_starts_afresh_when_it_has_collapsed():
    search = run(search_of(strategy="hazero", evaluator="fulltrail"), bowl, 300)
    assert search.best.score > -1e-4
    assert min(bowl(params) for params in tried(search)[150:]) < -0.02


def rate_and_others():
    return number("lr", 1e-6, 1e-2, 1e-6), number("a"), number("b"), number("c")


def test_six_trainings_with_no_curves_find_the_learning_rate():
    def error(strategy, seed):
        best = -5 + seed / 5
        search = search_of(*rate_and_others(), strategy=strategy, seed=seed)
        return -run(search, lambda params: -abs(math.log10(params["lr"]) - best), 6).best.score

    gp, random = ([error(strategy, seed) for seed in range(10)] for strategy in ("gp", "random"))
    assert statistics.fmean(gp) < 0.6 * statistics.fmean(random)


def test_the_scores_overrule_what_a_role_suggests():
    def objective(params):
        return math.log10(params["lr"]) / 4 + params["dropout"] - params["lora_r"] / 64

    space = number("lr", 1e-6, 1e-2, 1e-4), number("dropout", init=0.1), choice("lora_r", 64, 16, 4)
    best = run(search_of(*space), objective, 20).best.params
    assert best["lr"] > 4e-3 and best["dropout"] > 0.9 and best["lora_r"] < 64
