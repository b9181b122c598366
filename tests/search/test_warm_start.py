import numpy as np
import pytest
from search.tuning import bowl, choice, number, rising, run, search_of, tried

from autoft.planning.earlier import lessons
from autoft.search.gp import Surrogate
from autoft.search.gp.transfer import warmed


def results(objective):
    points = [{"x": x, "y": y} for x, y in np.random.default_rng(0).random((30, 2)).tolist()]
    return sorted(((point, objective(point)) for point in points), key=lambda pair: -pair[1])


def warm(earlier):
    search = search_of(evaluator="fulltrail")
    search.history.earlier = search.history.warm_starts = [earlier]
    return search


def rows(features, *configurations):
    return features.of(np.array([features.space.encode(params) for params in configurations]))


def test_only_the_order_of_the_earlier_scores_counts():
    plain, scaled = results(bowl), results(lambda params: 1e6 * np.exp(bowl(params)))
    assert tried(run(warm(plain), bowl, 6)) == tried(run(warm(scaled), bowl, 6))


def test_scores_carry_over_to_other_ranges_and_parameters():
    space = search_of(number("x", 0.2, 0.95), number("new"), choice("kind", "a", "b")).history.space
    features = warmed(space, [results(bowl), []])
    good, bad = features.prior_mean(rows(features, {"x": 0.3}, {"x": 0.85}))
    assert good > bad + 0.3


def test_todays_scores_overrule_a_misleading_search():
    search = run(warm(results(lambda params: -bowl(params))), bowl, 14)
    assert search.best.score > -0.02


def test_a_new_model_of_the_same_history_agrees():
    search, kept = warm(results(bowl)), Surrogate(curves=False)
    for _ in range(5):
        model = kept.model(run(search, bowl, 1).history)
    fresh = Surrogate(curves=False).model(search.history)
    assert fresh.forecast(search.trials)[0] == pytest.approx(model.forecast(search.trials)[0])


def test_stopped_trials_are_carried_over_behind_the_winner():
    search = run(search_of(), rising, 10)
    assert any(trial.state == "stopped" for trial in search.trials)
    carried = lessons(search.history)
    assert len(carried) == 10 and carried[0][0] == search.best.params


def test_crashes_stay_out_of_the_leading_half():
    search = run(search_of(), lambda params: 1.0 if params["x"] == 0.9 else None, 5)
    assert len(lessons(search.history)) == 2
    assert lessons(search_of().history) == []
