"""What a warm start gains from another task's search, and what a misleading one costs."""

import argparse
from pathlib import Path

import numpy as np

from autoft.core.events import Earlier
from autoft.planning.earlier import lessons

from . import nights, sweeps, tasks


def run(
    task: sweeps.Task, seed: int, night: nights.Night, earlier: list[Earlier]
) -> tuple[float, Earlier]:
    search = nights.make("autoft", nights.param_file(task, seed), seed, night)
    search.history.earlier = search.history.warm_starts = earlier
    regret = nights.regret(search, task, night)
    return regret, lessons(search.history)


def misleading(task: sweeps.Task, seed: int) -> Earlier:
    """As a search that wanted the opposite would leave it: this task's worst settings lead."""
    rng = np.random.default_rng(seed)
    draws = [tasks.sample(task.param_list, rng) for _ in range(50)]
    results = [(draw, -run.curve[-1]) for draw in draws if (run := task.train(draw)).reached == 1]
    return sorted(results, key=lambda result: -result[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--suite", default="taskset")
    parser.add_argument("--night", default="1x6", choices=nights.NIGHTS)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first_seed", type=int, default=0)
    args = parser.parse_args()
    suite, night = sweeps.suite(args.suite, args.data), nights.NIGHTS[args.night]
    regrets = {"cold": [], "another task": [], "misleading": []}
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        cold, results = zip(*(run(task, seed, night, []) for task in suite), strict=True)
        regrets["cold"] += cold
        donors = np.roll(np.arange(len(suite)), 1 + seed % (len(suite) - 1))
        for task, donor in zip(suite, donors, strict=True):
            regrets["another task"].append(run(task, seed, night, [results[donor]])[0])
            regrets["misleading"].append(run(task, seed, night, [misleading(task, seed)])[0])
    for name, values in regrets.items():
        print(f"{name:14} {np.mean(values):.3f} +- {np.std(values) / np.sqrt(len(values)):.3f}")


if __name__ == "__main__":
    main()
