"""What a warm start gains from another lcbench task's search, and what a misleading one costs."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import autoft
from autoft.core.events import Earlier

from . import clock, tasks
from .referee import regret

BUDGET = 20


def run(task: tasks.Task, seed: int, earlier: list[Earlier]) -> tuple[list[float], Earlier]:
    search = autoft.Search(clock.param_file(task, seed), seed=seed, workers=clock.WORKERS)
    search.history.earlier = earlier
    regrets = regret(search, task, BUDGET)
    results = [(trial.params, trial.score) for trial in search.trials if trial.state == "finished"]
    return regrets, sorted(results, key=lambda result: -result[1])


def misleading(task: tasks.Task, seed: int) -> Earlier:
    """As a search that wanted the opposite would leave it: this task's worst settings lead."""
    rng = np.random.default_rng(seed)
    draws = [tasks.sample(task.param_list, rng) for _ in range(50)]
    return sorted(((draw, -task.train(draw)[-1]) for draw in draws), key=lambda result: -result[1])


def play(seed: int, data: Path) -> list[list[list[float]]]:
    suite = tasks.suite("lcbench", data)
    cold, results = zip(*(run(task, seed, []) for task in suite), strict=True)
    donors = np.roll(np.arange(len(suite)), 1 + seed % (len(suite) - 1))
    warm = [run(task, seed, [results[d]])[0] for task, d in zip(suite, donors, strict=True)]
    misled = [run(task, seed, [misleading(task, seed)])[0] for task in suite]
    return [list(cold), warm, misled]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with lcbench/")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs) as pool:
        regrets = list(pool.map(partial(play, data=args.data), range(args.seeds)))
    cold, warm, misled = np.mean(regrets, axis=(0, 2))
    print(f"{'trainings':20}", *(f"{budget:14}" for budget in (5, 10, 20)))
    at = [clock.BUDGETS.index(budget) for budget in (5, 10, 20)]
    for name, curve in (("cold", cold), ("another task", warm), ("misleading", misled)):
        print(f"  {name:18}", *(f"{curve[i]:7.3f} ({curve[i] / cold[i] - 1:+4.0%})" for i in at))


if __name__ == "__main__":
    main()
