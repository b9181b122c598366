"""One night of tuning on a simulated clock: some GPUs, a deadline, and some validations a training.

python -m benchmarks.arena.nights --data DIR [TUNER ...]
"""

from __future__ import annotations

import argparse
import heapq
import itertools
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import autoft

from . import peers, sweeps, tasks

HOUR = 3600.0  # a typical training
LAUNCH = 0.03 * HOUR  # paid at each start


@dataclass(frozen=True)
class Night:
    gpus: int
    budget: int  # typical trainings, over all GPUs
    reports: int  # validations in a training

    @property
    def seconds(self) -> float:
        return self.budget / self.gpus * (HOUR + LAUNCH)


NIGHTS = {
    "1x6": Night(1, 6, 10),
    "2x10": Night(2, 10, 10),
    "8x24": Night(8, 24, 10),
    "2x10-3": Night(2, 10, 3),
    "2x10-1": Night(2, 10, 1),
    "2x30": Night(2, 30, 10),
}


@dataclass
class Training:
    trial: Any
    run: sweeps.Run
    reports: int
    done: int = 0  # reports, with the one that is due
    seconds: float = 0.0  # from its launch to the report that is due

    def advance(self) -> float:
        """Go on to the next report, or to the crash. Returns the seconds that this takes."""
        share = min((self.done + 1) / self.reports, self.run.reached) - self.done / self.reports
        seconds = (0.0 if self.done else LAUNCH) + share * self.run.cost * HOUR
        self.done += 1
        self.seconds += seconds
        return seconds

    def score(self) -> float | None:
        """None: it has crashed."""
        share = self.done / self.reports
        if share > self.run.reached + 1e-9:
            return None
        return self.run.curve[max(round(share / self.run.reached * len(self.run.curve)), 1) - 1]


def param_file(task: sweeps.Task, seed: int) -> dict[str, Any]:
    """init_value beats 80% of the random draws that finish, but on every third seed only 20%."""
    rng = np.random.default_rng([seed, *task.name.encode()])
    draws = [tasks.sample(task.param_list, rng) for _ in range(60)]
    runs = [task.train(draw) for draw in draws]
    ranked = sorted((run.curve[-1], index) for index, run in enumerate(runs) if run.reached == 1)
    quantile = 0.2 if seed % 3 == 2 else 0.8
    start = draws[ranked[int(quantile * len(ranked))][1]]
    return {"param_list": [{**p, "init_value": start[p["name"]]} for p in task.param_list]}


def best_score(tuner: Any, task: sweeps.Task, night: Night) -> float | None:
    """The best score of a trial that ran to its end in time."""
    order, due, now, finals = itertools.count(), [], 0.0, []
    while True:
        while len(due) < night.gpus and (trial := tuner.ask()) is not None:
            run = task.train(dict(trial.params))
            recorded = round(len(run.curve) / run.reached) if run.curve else 1
            training = Training(trial, run, min(night.reports, recorded))
            heapq.heappush(due, (now + training.advance(), next(order), training))
        if not due or due[0][0] > night.seconds + 1e-6:
            return max(finals, default=None)

        now, _, training = heapq.heappop(due)
        trial, score = training.trial, training.score()
        when = {"progress": training.done, "seconds": training.seconds}
        if score is None:
            tuner.tell(trial, None, seconds=training.seconds)
        elif training.done == training.reports:
            tuner.tell(trial, score, **when)
            finals.append(score)
        elif tuner.report(trial, score, total=training.reports, **when):
            heapq.heappush(due, (now + training.advance(), next(order), training))


def regret(tuner: Any, task: sweeps.Task, night: Night) -> float:
    """0 at the best recorded score, 1 at a median configuration's, and 2 at most."""
    best = best_score(tuner, task, night)
    if best is None:
        return 2.0
    return float(np.clip((task.best - best) / (task.best - task.median), 0, 2))


def make(name: str, spec: dict[str, Any], seed: int, night: Night) -> Any:
    """`name` is a peer, autoft, or autoft-STRATEGY-EVALUATOR."""
    tool, *policies = name.split("-")
    if tool != "autoft":
        return peers.make(name, spec, seed, night.reports)
    options = dict(zip(("tuning_strategy", "evaluator"), policies, strict=False))
    budget = f"{night.seconds:.0f}s"
    return autoft.Search(spec, seed=seed, workers=night.gpus, budget=budget, **options)


def play(job: tuple[int, int], name: str, suite: str, data: Path | None, night: Night) -> float:
    index, seed = job
    task = sweeps.suite(suite, data)[index]
    return regret(make(name, param_file(task, seed), seed, night), task, night)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tuners", nargs="*", default=["autoft"], help="see `make` and peers.py")
    parser.add_argument("--data", type=Path, help="the folder with sweeps/")
    parser.add_argument("--suites", default=",".join(sweeps.RECORDED))
    parser.add_argument("--nights", default="1x6,2x10,8x24,2x10-3")
    parser.add_argument("--searches", type=int, default=60, help="in a cell, about")
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="set OMP_NUM_THREADS=1 as well")
    args = parser.parse_args()
    cells = itertools.product(args.tuners, args.nights.split(","), args.suites.split(","))
    with ProcessPoolExecutor(args.jobs) as pool:
        for name, label, suite in cells:
            count = len(sweeps.suite(suite, args.data))
            seeds = args.first_seed + np.arange(3 * max(round(args.searches / count / 3), 1))
            one = partial(play, name=name, suite=suite, data=args.data, night=NIGHTS[label])
            regrets = list(pool.map(one, itertools.product(range(count), seeds.tolist())))
            error = np.std(regrets) / np.sqrt(len(regrets))
            print(f"{name} {label} {suite} {np.mean(regrets):.4f} +- {error:.4f}", flush=True)


if __name__ == "__main__":
    main()
