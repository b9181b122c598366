import math

import numpy as np
import pytest
from search.tuning import (
    STRATEGIES,
    bowl,
    in_state,
    number,
    rising,
    run,
    search_of,
    tried,
    whole,
)

from autoft.core.history import Budget
from autoft.core.trial import Report, Trial
from autoft.search.gp.scores import _scored_by_an_earlier_report

X = number("x")


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("sign", [1, -1])
def test_earlystop_saves_most_of_poor_trials_time_and_keeps_the_winner(strategy, sign):
    search = search_of(strategy=strategy, mode="max" if sign > 0 else "min")
    run(search, lambda params: [sign * score for score in rising(params)], 30)
    poor = [trial for trial in search.trials[1:] if rising(trial.params)[-1] < 0.9]
    assert sum(len(trial.curve) for trial in poor) < 0.4 * 10 * len(poor)
    assert sign * search.best.score > max(rising(params)[-1] for params in tried(search)) - 0.04
    assert all(trial.reason and trial.score is None for trial in in_state(search, "stopped"))


def test_the_baseline_is_never_stopped():
    search = search_of()
    baseline = search.ask()
    run(search, rising, 12)
    assert all(search.report(baseline, -100.0) for _ in range(10))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_with_one_report_earlystop_is_fulltrail(strategy):
    def searched(evaluator):
        return run(search_of(strategy=strategy, evaluator=evaluator), lambda p: [bowl(p)], 12)

    search = searched("earlystop")
    assert len(in_state(search, "finished")) == 12
    assert tried(search) == tried(searched("fulltrail"))


def test_nothing_is_stopped_while_no_length_is_known():
    search = search_of()
    good, bad = search.ask(), search.ask()
    assert all(search.report(good, 1.0) and search.report(bad, -100.0) for _ in range(10))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "length",
    [
        lambda params: 3,
        lambda params: params["passes"],
        lambda params: params["passes"] + 1,
        lambda params: 64 // params["batch"],
        lambda params: math.ceil(params["passes"] * 16 / params["batch"]),
    ],
    ids=["three", "epochs", "epochs and a final one", "steps", "epochs by batch"],
)
def test_no_trial_is_stopped_at_its_last_report(length, seed):
    space = X, whole("passes", 1, 8, 6), whole("batch", 8, 64, 8)
    search = search_of(*space, strategy="random", seed=seed)
    stopped = in_state(run(search, lambda params: rising(params, length(params)), 25), "stopped")
    assert stopped
    assert all(len(trial.curve) < length(trial.params) for trial in stopped)


def test_a_known_total_tells_the_last_report():
    search = search_of(strategy="random")
    for number_of_reports in [8, 8, 1, 2, 1, 8, 2, 1, 8, 8]:
        trial, total = search.ask(), 500 * number_of_reports
        for k in range(number_of_reports + 1):  # the untrained model is validated too
            if not search.report(trial, -trial.id - 1 / (k + 1), 500 * k, total=total):
                assert 0 < k < number_of_reports
                break
        search.tell(trial, trial.curve[-1].score)
    assert len(in_state(search, "stopped")) >= 3


def test_a_long_noisy_curve_is_judged_a_tenth_in_at_the_earliest():
    rng = np.random.default_rng(0)
    search = search_of(strategy="random")
    run(search, lambda params: (rising(params, 500) + rng.normal(0, 0.01, 500)).tolist(), 12)
    lengths = [len(trial.curve) for trial in in_state(search, "stopped")]
    assert len(lengths) >= 5 and min(lengths) >= 40


def test_stopping_waits_for_the_end_of_a_warm_up():
    rng = np.random.default_rng(0)

    def curve(params):
        return [*rng.normal(0, 0.01, 3), *rising(params, 7)]

    search = run(search_of(strategy="random"), curve, 40)
    assert search.best.score > max(curve(params)[-1] for params in tried(search)) - 0.03


def test_a_winner_that_starts_worst_is_found():
    def curve(params):
        return [bowl(params) * (2 * k / 10 - 1) + k / 10 for k in range(1, 11)]

    assert bowl(run(search_of(), curve, 35).best.params) > -0.01


def test_a_score_that_is_the_best_report_is_compared_with_best_reports():
    search = search_of(strategy="random")
    for _ in range(25):
        trial = search.ask()
        curve = [*rising(trial.params, 3), *[0.0] * 7]  # it overfits after the third report
        if all(search.report(trial, score) for score in curve):
            search.tell(trial, max(curve))
    assert in_state(search, "stopped") and len(search.best.curve) == 10
    assert search.best.score > max(rising(params)[-1] for params in tried(search)) - 0.03


def test_a_costly_start_up_makes_stopping_rarer():
    def reports_run(start_up):
        search, rng = search_of(strategy="random"), np.random.default_rng(0)
        for _ in range(30):
            trial = search.ask()
            curve = (rising(trial.params, 4) + rng.normal(0, 0.2, 4)).tolist()
            if all(search.report(trial, s, seconds=start_up + k) for k, s in enumerate(curve, 1)):
                search.tell(trial, curve[-1], seconds=start_up + 4)
        return sum(len(trial.curve) for trial in search.trials)

    assert reports_run(20.0) > reports_run(0.1) == reports_run(0.12)


def test_nan_stops_a_trial_unless_others_have_recovered_from_it():
    for first, goes_on in [(0.1, False), (math.nan, True)]:
        search = run(search_of(), lambda _, first=first: [first, 0.2, 0.3, 0.4], 1)
        assert search.report(search.ask(), math.nan) == goes_on


def first_wave(curve, workers=8, **known):
    """Trials that report in step, none of which has finished."""
    search = search_of(strategy="random", workers=workers, budget=24)
    running = [search.ask() for _ in range(workers)]
    for step in range(1, 10):
        running = [t for t in running if search.report(t, curve(t)[step - 1], step, **known)]
    return search


def test_the_first_wave_is_judged_before_any_trial_has_finished():
    search = first_wave(lambda trial: rising(trial.params), total=10)
    assert len(in_state(search, "stopped")) >= 4
    assert max(search.trials, key=lambda trial: bowl(trial.params)).state == "running"


@pytest.mark.parametrize(("known", "reports"), [({"total": 10}, 1), ({}, 2)])
def test_nan_is_stopped_in_the_first_wave(known, reports):
    search = first_wave(lambda trial: [math.nan if trial.id == 3 else 1.0] * 10, **known)
    assert (search.trials[3].state, len(search.trials[3].curve)) == ("stopped", reports)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_space_is_not_trained_twice_over(seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 0.03, (3, 4, 10))

    def curve(params):
        return (rising({"x": params["a"] / 10}) + noise[params["a"] - 1, params["b"] - 1]).tolist()

    search = run(search_of(whole("a", 1, 3, 1), whole("b", 1, 4, 1), seed=seed), curve, 50)
    assert len(search.history.by_params) == 12 and len(search.trials) <= 13


def population(popsize=4):
    return search_of(strategy="random", evaluator="populationbased", popsize=popsize)


def test_children_take_turns_over_the_better_half():
    search = population()
    first = [search.ask() for _ in range(4)]
    for trial, score in zip(first, [1, 4, 2, 3], strict=True):
        assert trial.parent is None and search.ask() is None
        search.tell(trial, score)
    assert [search.ask().parent for _ in range(6)] == [1, 3, 1, 3, 1, 3]


def test_rounds_that_fail_fall_back_on_the_last_parents_or_on_scratch():
    search = run(population(2), lambda _: None, 2)
    run(run(search, bowl, 2), lambda _: None, 4)
    assert [trial.parent for trial in search.trials] == [None] * 4 + [search.best.id] * 4


def test_every_model_that_is_continued_was_needed_all_along():
    search, rng, released = population(), np.random.default_rng(0), set()
    for _ in range(150):
        while len(search.history.open) < 6 and (trial := search.ask()):
            assert trial.parent not in released
        ending = rng.choice(list(search.history.open.values()))
        search.tell(ending, None if rng.random() < 0.4 else rng.random())
        needed = search.evaluator.needed(search.history)
        assert not needed & released and len(needed) <= 12
        assert {t.parent for t in search.history.open.values()} <= needed | {None}
        released |= {trial.id for trial in search.history.results} - needed


@pytest.mark.parametrize(("score", "earlier"), [(0.41237, False), (0.60825, True)])
def test_a_score_with_more_digits_still_belongs_to_its_report(score, earlier):
    curve = [Report(value, epoch) for epoch, value in enumerate([math.nan, 0.6082, 0.4124], 1)]
    assert _scored_by_an_earlier_report(Trial(0, [], {}, curve=curve, score=score)) is earlier


@pytest.mark.parametrize("seed", range(5))
def test_a_trial_that_leads_at_every_report_is_never_stopped(seed):
    search = search_of(seed=seed)
    run(search, lambda params: [0.44, 0.5, 0.55, 0.51, 0.9], 1)
    for _ in range(8):
        trial = search.ask()
        assert all(search.report(trial, score, total=5) for score in (0.441, 0.501, 0.551))
        search.tell(trial, 0.3)


def test_the_last_trial_is_not_stopped_for_one_that_never_comes():
    def reasons(cap):
        search = run(search_of(), rising, 6)
        search.history.budget = Budget(trials=cap)
        trial = search.ask()
        all(search.report(trial, 0.8 * score) for score in rising(search.best.params))
        return trial.reason

    assert "a new trial" in reasons(cap=None)
    assert "a new trial" not in reasons(cap=7)
