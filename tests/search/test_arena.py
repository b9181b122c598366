"""A slice of the arena that needs no data."""

import numpy as np
import pytest

import autoft
from benchmarks.arena import clock, peers, referee, tasks


@pytest.mark.parametrize(("suite", "budget"), [("traps", 20), ("tables", 30)])
def test_the_default_search_is_well_ahead_of_random_search(suite, budget):
    ours, random = [], []
    for seed, task in enumerate(tasks.suite(suite)):
        spec = clock.param_file(task, seed)
        search = autoft.Search(spec, seed=seed, workers=clock.WORKERS)
        ours.append(referee.regret(search, task, budget)[-1])
        random += [referee.regret(peers.Random(spec, n), task, budget)[-1] for n in range(10)]
    assert np.mean(ours) < 0.75 * np.mean(random)
