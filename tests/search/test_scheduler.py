import math
from collections import Counter

import pytest

from autoft.core import events
from autoft.search import budget
from autoft.search.tuner import Tuner
from benchmarks.simulation import SimulatedBackend, simulate

LINE = {"param_list": [dict(name="x", type="float", init_value=0.1, greater_than=0, lower_than=1)]}
PLAIN = {"tuning_strategy": "random", "evaluator": "fulltrail"}


def rising(job, slot, neighbours=0):
    return 100.0, [job.params["x"] * step / 10 for step in range(1, 11)]


def states(record):
    return Counter(trial.state for trial in record.history.trials)


@pytest.mark.parametrize("strategy", ["gp", "pshe2", "hazero", "random"])
@pytest.mark.parametrize("evaluator", ["earlystop", "fulltrail", "populationbased"])
def test_popsize_times_round_is_exact(strategy, evaluator):
    record, _, why = simulate(
        LINE, rising, 3, tuning_strategy=strategy, evaluator=evaluator, popsize=4, round=3
    )
    assert why == events.BUDGET_SPENT
    assert Counter(trial.round for trial in record.history.results) == {0: 4, 1: 4, 2: 4}
    assert record.history.trials[0].state == "finished"


@pytest.mark.parametrize("strategy", ["pshe2", "hazero"])
def test_a_free_gpu_never_waits_for_a_round(strategy):
    def one_slow(job, slot, neighbours=0):
        return (1000.0 if job.trial == 1 else 10.0), [job.params["x"]]

    _, backend, _ = simulate(
        LINE, one_slow, 2, tuning_strategy=strategy, evaluator="fulltrail", popsize=4, round=4
    )
    assert [began for *_, began in backend.jobs] == [0, *range(0, 150, 10)]


def test_a_budget_of_trainings_is_that_many_whatever_their_lengths():
    record, _, _ = simulate(LINE, lambda job, *_: (5.0 + job.trial, [0.5]), 2, budget="7", **PLAIN)
    assert states(record) == {"finished": 7}


def test_stopped_trials_cost_their_share():
    record, _, _ = simulate(LINE, rising, 2, budget="10", tuning_strategy="random")
    assert states(record)["stopped"] > 3
    assert 9 <= budget.trainings_spent(record.history) <= 10 + 1e-9


def test_under_a_wall_budget_only_what_can_finish_starts():
    record, backend, _ = simulate(LINE, rising, 2, budget="350s", **PLAIN)
    assert states(record) == {"finished": 6}
    assert backend.now() == 300


def test_a_wall_budget_ends_on_time():
    def one_endless(job, slot, neighbours=0):
        return (1e6 if job.trial == 1 else 100.0), [job.params["x"]]

    record, backend, why = simulate(LINE, one_endless, 2, budget="10m", **PLAIN)
    assert (why, record.history.trials[1].state) == (events.BUDGET_SPENT, "stopped")
    assert 580 < backend.now() <= 600


def test_a_stop_is_sent_before_the_next_proposal_is_made(monkeypatch):
    """Trial 1 crashes, and frees its GPU, at the moment that trial 2 diverges."""
    calls = []

    def spy(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: (calls.append(name), original(*args))[1])

    def train(job, slot, neighbours=0):
        if job.trial == 1:
            return 20.0, "exit status 1"
        return 100.0, [math.nan if job.trial == 2 else 0.5] * 10

    spy(Tuner, "propose")
    spy(SimulatedBackend, "stop")
    simulate(LINE, train, 3, popsize=4, round=1)
    assert calls == ["propose"] * 3 + ["stop", "propose"]


def test_a_small_space_is_used_up_without_repeats():
    space = {"param_list": [{"name": "x", "type": "choice", "values": [1, 2, 3]}]}
    _, backend, why = simulate(space, rising, 2, round=10, **PLAIN)
    assert why == events.SPACE_USED_UP
    assert sorted(job.params["x"] for job, *_ in backend.jobs) == [1, 2, 3]


def test_it_gives_up_when_everything_fails():
    record, _, why = simulate(LINE, lambda *_: (1.0, "exit status 1"), 2, round=20, **PLAIN)
    assert why == events.ALL_FAILING
    assert 5 <= states(record)["failed"] <= 6


def test_it_gives_up_when_every_training_fails_at_its_end():
    def train(job, slot, neighbours=0):
        return 100.0 + 37 * (job.trial % 5), [0.5] * 9 + [None]

    record, _, why = simulate(LINE, train, 4, round=20, **PLAIN)
    assert (why, states(record)) == (events.ALL_FAILING, {"failed": 8})


def test_a_broken_gpu_is_retired_and_its_trials_run_elsewhere():
    def train(job, slot, neighbours=0):
        return (1.0, "exit status 1") if slot.gpu == "0" else rising(job, slot)

    record, _, _ = simulate(LINE, train, 2, popsize=4, round=3, **PLAIN)
    assert list(record.retired) == [0]
    assert states(record) == {"finished": 12}


def test_bad_parameters_retire_no_gpu():
    def train(job, slot, neighbours=0):
        return (1.0, "out of memory") if job.params["x"] > 0.3 else rising(job, slot)

    record, backend, _ = simulate(LINE, train, 2, round=12, **PLAIN)
    assert not record.retired
    assert len(record.history.results) == 60
    assert 0 < sum(not job.keep for job, *_ in backend.jobs) <= 6
    assert all((t.state == "failed") == (t.params["x"] > 0.3) for t in record.history.trials)


def test_only_the_best_models_stay():
    record, _, _ = simulate(LINE, rising, 2, round=4, max_to_keep=3, **PLAIN)
    ranked = sorted(record.history.trials, key=record.history.signed_score, reverse=True)
    assert [bool(trial.model) for trial in ranked] == [True] * 3 + [False] * 17


def test_a_parent_keeps_its_model_until_its_children_have_ended():
    def fading(job, slot, neighbours=0):
        return 10.0 + 7 * (job.trial % 4), [job.params["x"] - job.trial]

    given = {"tuning_strategy": "random", "evaluator": "populationbased", "max_to_keep": 1}
    record, backend, _ = simulate(LINE, fading, 3, popsize=4, round=8, **given)
    assert all(job.parent_model for job, *_ in backend.jobs[4:])
    assert sum(bool(trial.model) for trial in record.history.trials) <= 8


def test_a_neighbour_that_holds_the_memory_retires_no_gpu():
    def train(job, slot, neighbours):
        return (1.0, "out of memory") if neighbours else (100.0, [job.params["x"]])

    record, _, why = simulate(LINE, train, 2, round=10, trials_per_gpu=2, **PLAIN)
    assert (why, record.retired) == (events.BUDGET_SPENT, {})
    assert states(record)["finished"] > 4


def test_a_script_that_breaks_midway_ends_the_search_and_costs_no_trials():
    def train(job, slot, neighbours=0):
        launched.append(job)
        return rising(job, slot) if len(launched) < 3 else (1.0, "exit status 1")

    for gpus in (1, 2):
        launched = []
        record, _, why = simulate(LINE, train, gpus, round=20, **PLAIN)
        assert why == events.FAULT and len(launched) < 25
        assert set(states(record)) == {"finished", "waiting"}


@pytest.mark.parametrize("agrees", [True, False])
def test_trials_stop_by_their_own_validation_only_while_it_predicts_the_evaluation(agrees):
    def train(job, *_):
        x = job.params["x"]
        if job.command == "eval":
            return 1.0, [x if agrees else -x]
        return 100.0, [x * step for step in range(1, 11)]

    space = {"param_list": [{"name": "x", "type": "float", "init_value": 0.5, "min": 0, "max": 1}]}
    given = {"eval": "eval.py", "n_trials": 30, "tuning_strategy": "random"}
    later = simulate(space, train, gpus=1, **given)[0].history.trials[15:]
    stopped = sum(trial.state == "stopped" for trial in later)
    assert stopped >= 8 if agrees else stopped == 0


def test_poor_settings_are_given_up_after_their_first_folds():
    space = {"param_list": [{"name": "x", "type": "float", "init_value": 0.5, "min": 0, "max": 1}]}
    given = {"repeat": ["fold=0,1,2,3,4"], "n_trials": 12, "tuning_strategy": "random"}
    record, backend, _ = simulate(
        space, lambda job, *_: (10.0, [job.params["x"] + job.params["fold"] % 2 / 10]), 2, **given
    )
    assert len(backend.jobs) < 45 and len(record.history.best.parts) == 5
    assert record.history.best.params["x"] == max(t.params["x"] for t in record.history.trials)
