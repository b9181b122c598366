"""A slice of the arena that needs no data."""

import numpy as np
import pytest

from benchmarks.arena import nights, sweeps


@pytest.mark.parametrize(("suite", "night"), [("traps", "2x10"), ("tables", "8x24")])
def test_the_default_search_is_well_ahead_of_random_search(suite, night):
    night = nights.NIGHTS[night]
    ours, random = [], []
    for seed, task in enumerate(sweeps.suite(suite)):
        spec = nights.param_file(task, seed)
        ours.append(nights.regret(nights.make("autoft", spec, seed, night), task, night))
        for other in range(10):
            random.append(nights.regret(nights.make("random", spec, other, night), task, night))
    assert np.mean(ours) < 0.75 * np.mean(random)
