"""Racing five folds, against training every fold: python -m benchmarks.repeats [SEARCHES]

The real scheduler runs on a simulated clock, with two GPUs. A fold's accuracy is the setting's
true one, plus that fold's difficulty, plus noise. Regret is the winner's distance from the best
true accuracy, as a share of a median setting's.
"""

import statistics
import sys
import zlib

import numpy as np

from benchmarks.simulation import simulate

NAMES = ("learning_rate", "x1", "x2", "x3")
FOLD_DEVIATION, NOISE = 0.015, 0.005  # about what folds of 2,000 examples give
DEPTH = 0.1  # from the best accuracy to the worst
PARAMS = {
    "param_list": [
        {"name": n, "type": "float", "init_value": 0.5, "min": 0, "max": 1} for n in NAMES
    ]
}


def search(seed: int, evaluator: str, budget: int) -> tuple[float, float]:
    """The regret, and the number of trainings."""
    rng = np.random.default_rng(seed)
    optimum, steepness = rng.uniform(0.1, 0.9, 4), rng.lognormal([1.8, 0.8, 0.3, -0.5], 0.4)
    difficulty = rng.normal(0, FOLD_DEVIATION, 5)

    def gap(x):
        return DEPTH * (1 - np.exp(-((x - optimum) ** 2) @ steepness))

    def train(job, *_):
        x = np.array([job.params[name] for name in NAMES])
        luck = np.random.default_rng(zlib.crc32(repr(job.params).encode())).normal(0, NOISE)
        return 600.0, [float(0.9 - gap(x) + difficulty[job.params["fold"]] + luck)]

    given = {"evaluator": evaluator, "budget": str(budget), "repeat": ["fold=0,1,2,3,4"]}
    record, backend, _ = simulate(PARAMS, train, gpus=2, seed=seed, **given)
    winner = np.array([record.history.best.params[name] for name in NAMES])
    seconds = sum(end - start for start, end in backend.spans)
    return gap(winner) / np.median(gap(rng.random((2000, 4)))), seconds / 600


if __name__ == "__main__":
    searches = int(sys.argv[1]) if sys.argv[1:] else 60
    for evaluator, budget in (("fulltrail", 100), ("earlystop", 50), ("fulltrail", 50)):
        regrets, trainings = zip(
            *(search(n, evaluator, budget) for n in range(searches)), strict=True
        )
        error = statistics.stdev(regrets) / searches**0.5
        print(
            f"{evaluator:9} {statistics.fmean(trainings):5.1f} trainings: "
            f"regret {statistics.fmean(regrets):.3f} +- {error:.3f}",
            flush=True,
        )
