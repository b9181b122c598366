"""The search learns where a constraint holds, and a ranking of leaders makes few false claims."""

import random

import autoft
from autoft.core.events import Confirmed
from autoft.search.confirmation import judge, rank_leaders

SPACE = {"param_list": [dict(name=name, type="float", min=0, max=1) for name in "xy"]}


def test_the_search_stays_near_the_limit():
    """The score grows with x, and so does the latency, which allows x up to 0.3."""
    within, best = [], []
    for seed in range(3):
        search = autoft.Search(SPACE, constraint="latency<=40", evaluator="fulltrail", seed=seed)
        for _ in range(20):
            trial = search.ask()
            x, y = trial.params.values()
            search.tell(trial, x - (y - 0.5) ** 2, metrics={"latency": 10 + 100 * x})
        within += [trial.params["x"] < 0.4 for trial in search.trials[8:]]
        best.append(search.best.params["x"])
    assert sum(within) / len(within) > 0.8
    assert all(0.22 < x <= 0.3 for x in best)


def test_equal_leaders_are_seldom_told_apart_and_a_clear_one_is():
    def claims(lead, count):
        rng, found = random.Random(0), 0
        for _ in range(1000):
            scores = {
                n: [rng.gauss(lead * (n == 1), 1) for _ in range(5)] for n in range(count + 1)
            }
            verdict = judge(1, [*range(5)], scores[1], scores.pop(0), 1.0)
            verdict = rank_leaders(verdict, scores, 1.0)
            found += verdict.lead_is_sure or (not lead and verdict.verdict == "better")
        return found / 1000

    assert max(claims(0, 2), claims(0, 5)) < 0.05 and claims(5, 3) > 0.9


def test_a_leader_that_fails_more_often_is_not_ranked():
    scores = {1: [9.0, 9.1, None], 2: [1.0, 1.2, 1.1]}
    assert rank_leaders(Confirmed(1, [], [], [], ""), scores, 1.0).leaders[0][0] == 2
