import numpy as np
import pytest

from autoft.search.confirmation import fresh_seeds, judge

SEEDS = [1, 2, 3, 4, 5]


def verdicts(draw, sign=1.0):
    rng = np.random.default_rng(0)
    return [
        judge(1, SEEDS, *(side.tolist() for side in draw(rng)), sign).verdict for _ in range(2000)
    ]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(0.9, 0.01, (2, 5)),
        lambda rng: rng.normal(0.9, 0.01, (2, 5)) + rng.normal(0, 0.05, 5),
        lambda rng: rng.binomial(200, 0.95, (2, 5)) / 200,
        lambda rng: rng.standard_t(2, (2, 5)),
    ],
    ids=["normal", "shared seed effect", "accuracy on 200", "heavy tails"],
)
def test_without_a_true_gain_one_is_rarely_claimed(draw):
    assert 0 < verdicts(draw).count("better") / 2000 <= 0.05


def test_a_clear_gain_is_found_in_either_direction():
    def draw(rng):
        return rng.normal([[0.95], [0.9]], 0.01, (2, 5))

    assert verdicts(draw).count("better") > 1950
    assert verdicts(draw, sign=-1.0).count("worse") > 1950


def test_the_interval_is_the_paired_t_interval():
    found = judge(1, SEEDS, [3.0, 5.0, None, 7.0, 1.0], [2.0, 3.0, 9.0, 4.0, None], 1.0)
    assert (found.winner_mean, found.baseline_mean, found.difference) == (5, 3, 2)
    assert found.interval == pytest.approx([2 - 2.4841, 2 + 2.4841], abs=1e-4)
    assert found.verdict == "noise"


def test_equal_scores_mean_an_ignored_seed():
    assert judge(1, SEEDS, [0.9] * 5, [0.8] * 5, 1.0).verdict == "seed ignored"


def test_more_seeds_extend_the_same_ones():
    assert fresh_seeds(7, 8)[:5] == fresh_seeds(7, 5) != fresh_seeds(8, 5)


def test_a_winner_that_diverges_on_some_seeds_is_not_better():
    assert judge(1, SEEDS, [0.9, 0.91, 0.9, None, None], [0.5] * 5, 1.0).verdict == "unstable"
