import copy
import math
import subprocess
import sys

import pytest
from search.tuning import (
    EVALUATORS,
    STRATEGIES,
    bowl,
    choice,
    in_state,
    number,
    rising,
    run,
    search_of,
    tried,
    whole,
)

import autoft
from autoft.core import events
from autoft.core.space import key
from autoft.search.warm_start import leaders


@pytest.mark.parametrize("evaluator", EVALUATORS)
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("popsize", [1, 5])
def test_every_pair_improves_on_one_parameter(strategy, evaluator, popsize):
    search = search_of(number("x"), strategy=strategy, evaluator=evaluator, popsize=popsize)
    run(search, lambda params: rising(params, 4), 20)
    assert len(search.trials) == 20
    assert search.trials[0].params == {"x": 0.9}
    assert search.best.score > search.trials[0].score


@pytest.mark.parametrize("evaluator", EVALUATORS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_resumed_search_gives_the_same_trials(strategy, evaluator):
    def objective(params):
        return None if params["y"] < 0.15 else rising(params, 4)

    uninterrupted = run(search_of(strategy=strategy, evaluator=evaluator), objective, 21)

    journal = []
    for count in (3, 9, 9):
        search = search_of(strategy=strategy, evaluator=evaluator)
        for event in journal:
            search.history.apply(event)
        search._emit = lambda event, to=search.history: (journal.append(event), to.apply(event))
        for trial in in_state(search, "running"):
            search.requeue(trial)
        run(search, objective, count)
        search.observe(search.ask(), 0.123)

    def outcomes(search):
        return [(t.params, t.parent, t.state, t.score) for t in search.trials[:21]]

    assert outcomes(search) == outcomes(uninterrupted)


def test_seconds_do_not_change_what_fulltrail_tries():
    def timed(seconds):
        search = search_of(evaluator="fulltrail")
        for _ in range(9):
            trial = search.ask()
            search.report(trial, 0.0, seconds=seconds(trial) / 2)
            search.tell(trial, bowl(trial.params), seconds=seconds(trial))
        return tried(search)

    assert timed(lambda trial: 1.0) == timed(lambda trial: 1 + 100 * trial.params["x"])


def train_in_turn(search, seconds_of):
    """Until the search has nothing to start. Returns the seconds that have passed."""
    elapsed = 0.0
    while trial := search.ask():
        *early, last = rising(trial.params)
        seconds = seconds_of(trial.params)
        steps = enumerate(early, 1)
        if all(search.report(trial, s, k, seconds * k / 10, total=10) for k, s in steps):
            search.tell(trial, last, 10, seconds)
        elapsed += trial.seconds
    return elapsed


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("budget", ["10m", 6])
def test_a_budget_is_used_and_kept(strategy, budget):
    search = search_of(strategy=strategy, budget=budget)
    assert 500 < train_in_turn(search, lambda _: 100.0) <= 600.001
    assert in_state(search, "stopped") and search.trials[-1].state == "finished"


@pytest.mark.parametrize("strategy", ["gp", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_no_training_starts_that_is_too_long_for_the_time_left(strategy, seed):
    space = number("x"), whole("epochs", 1, 8, 2)
    search = search_of(*space, strategy=strategy, evaluator="fulltrail", budget="30m", seed=seed)
    assert 1500 < train_in_turn(search, lambda params: 60.0 * params["epochs"]) <= 1800.1


def test_a_budget_of_trainings_counts_progress_where_no_seconds_are_given():
    search = run(search_of(budget=5), rising, 100)
    assert 40 < sum(len(trial.curve) for trial in search.trials) <= 50


def test_the_files_budget_is_not_for_a_search_that_the_user_runs():
    search = autoft.Search({"budget": 2, "param_list": [number("x")]})
    assert len(run(search, bowl, 4).trials) == 4


SMALL = [choice("optimizer", "adam", "sgd"), whole("n", 1, 4, 1, when={"optimizer": "sgd"})]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_small_space_is_tried_once_and_ends(strategy):
    search = search_of(*SMALL, strategy=strategy, evaluator="fulltrail")
    running = [search.ask() for _ in range(3)]
    run(search, lambda params: None if params.get("n") == 2 else params.get("n", 0), 50)
    for trial in running:
        search.tell(trial, 0.0)
    assert search.ask() is None
    assert len({key(params) for params in tried(search)}) == len(search.trials) == 5


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_stopped_configuration_that_looks_best_is_rerun_once(strategy):
    search = search_of(whole("n", 1, 6, 1), strategy=strategy)
    for _ in range(30):
        if (trial := search.ask()) is None:
            break
        n = trial.params["n"]
        if n == 6 and tried(search).count({"n": 6}) == 1:
            search.observe(trial, n + 0.1)
            search.history.apply(events.Ended(trial.id, "stopped"))
        elif all(search.report(trial, n + k / 10) for k in range(1, 6)):
            search.tell(trial, n + 0.5)
    assert search.ask() is None
    assert search.best.params == {"n": 6}
    for twins in search.history.by_params.values():
        assert len(twins) == 1 or [t.state for t in twins] == ["stopped", "finished"]


@pytest.mark.parametrize("score", [None, math.nan, math.inf])
def test_a_score_that_is_no_number_is_a_failure(score):
    search = search_of()
    trial = search.ask()
    search.tell(trial, score)
    search.tell(trial, 1.0)
    assert (trial.state, trial.score, search.best) == ("failed", None, None)


def test_a_trial_that_comes_back_as_a_copy_is_the_same_trial():
    search = search_of()
    trial = copy.deepcopy(search.ask())
    search.report(trial, 0.25, progress=math.nan)
    search.tell(trial, 0.5)
    search.tell(trial, 0.75)
    assert not search.report(trial, 1.0)
    assert [(r.score, r.progress) for r in search.best.curve] == [(0.25, 1), (0.5, 2)]


def test_changing_a_trials_params_leaves_the_record_alone():
    search = search_of()
    trial = search.ask()
    asked = dict(trial.params)
    trial.params.clear()
    search.tell(trial, 0.5)
    assert search.best.params == asked != {}


def test_the_first_trial_does_not_wait_for_scipy():
    code = """if True:
        import sys, autoft
        x = {"name": "x", "type": "float", "greater_than": 0, "lower_than": 1}
        autoft.Search({"param_list": [x]}).ask()
        sys.exit("scipy" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_earlier_leaders_come_first_and_their_scores_do_not_count(strategy):
    search = search_of(strategy=strategy, evaluator="fulltrail")
    first, second = {"x": 0.31, "y": 0.29}, {"x": 0.7, "y": 0.1}
    search.history.earlier = [[(first, 99.0)], [(second, 1e6)]]
    run(search, bowl, 4)
    assert tried(search)[:3] == [{"x": 0.9, "y": 0.9}, first, second]
    assert search.best.score == bowl(first)


def test_earlier_values_are_fitted_to_this_space():
    space = search_of(
        number("lr", 1e-5, 1e-2, 1e-3),
        whole("batch", 8, 64, 8, step=8),
        choice("rank", 4, 16, 64),
        choice("optimizer", "adam", "sgd"),
        number("momentum", when={"optimizer": "sgd"}),
        number("new"),
        number("was_text"),
    ).history.space
    theirs = {"lr": 0.5, "batch": 30, "rank": 20, "optimizer": "lion", "momentum": 0.5}
    assert leaders(space, [[(theirs | {"gone": 1, "was_text": "a"}, 1.0)], []]) == [
        {"lr": 1e-2, "batch": 32, "rank": 16, "optimizer": "adam", "new": 0.9, "was_text": 0.9}
    ]


def test_near_copies_of_an_earlier_winner_are_passed_over():
    results = [({"x": x}, 1.0) for x in (0.3, 0.31, 0.8, 0.0, 0.0, 0.0)]
    assert leaders(search_of(number("x")).history.space, [results]) == [{"x": 0.3}, {"x": 0.8}]
