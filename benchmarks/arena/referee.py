"""Score a tuner in the arena, and print it beside the peers' stored results."""

import argparse
import json
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import autoft

from . import clock, peers, tasks

HERE = Path(__file__).resolve().parent
SHOWN = (5, 10, 20, 50)


def regret(tuner: clock.Tuner, task: tasks.Task, budget: int) -> list[float]:
    """0 at the best known score, 1 at a median one's, and 2 at most or with nothing finished."""
    best, median = task.scale or json.loads((HERE / "scales.json").read_text())[task.name].values()
    return [
        2.0 if score is None else float(np.clip((best - score) / (best - median), 0, 2))
        for score in clock.best_by_budget(tuner, task, budget)
    ]


def play(job: tuple[str, int, int], args: argparse.Namespace) -> tuple[list[float], float]:
    suite, index, seed = job
    task = tasks.suite(suite, args.data)[index]
    spec, start = clock.param_file(task, seed), time.process_time()
    if args.peer:
        tuner = peers.make(args.peer, spec, seed)
    else:
        options = {"tuning_strategy": args.tuning_strategy, "evaluator": args.evaluator}
        tuner = autoft.Search(spec, seed=seed, workers=clock.WORKERS, **options)
    return regret(tuner, task, args.budget), time.process_time() - start


def show(suite: str, name: str, ours: Sequence[float], others: dict[str, list[float]]) -> None:
    shown = [b for b in SHOWN if b in clock.BUDGETS[: len(ours)]]
    at = [clock.BUDGETS.index(b) for b in shown]
    print(f"{suite:20}", *(f"{b:6}" for b in shown), f"  trainings for {name} to match its 50")
    for peer, curve in others.items():
        matches = (b for b, r in zip(clock.BUDGETS, ours, strict=False) if r <= curve[-1])
        print(f"  {peer:18}", *(f"{curve[i]:6.3f}" for i in at), " ", next(matches, "-"))
    print(f"  {name:18}", *(f"{ours[i]:6.3f}" for i in at))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder with lcbench/ and nmt-finetune/")
    parser.add_argument("--suites", default="lcbench,nmt,traps", help=", ".join(tasks.SUITES))
    parser.add_argument("--seeds", type=int, default=6, help="every third has a bad init_value")
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--budget", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--tuning_strategy")
    parser.add_argument("--evaluator")
    parser.add_argument("--peer", help="run this in autoft's place: random, optuna-tpe-asha, ...")
    args = parser.parse_args()
    suites = args.suites.split(",")
    for suite in suites:
        if suite not in tasks.SUITES:
            parser.error(f"unknown suite {suite!r}: choose from {', '.join(tasks.SUITES)}")
        if suite not in tasks.MADE_UP and not args.data:
            parser.error(f"{suite} needs --data; {' and '.join(tasks.MADE_UP)} do not")
    stored = json.loads((HERE / "peer_regret.json").read_text())
    with ProcessPoolExecutor(args.jobs) as pool:
        for suite in suites:
            count = args.seeds * (5 if suite == "nmt" else 1)  # nmt has only two tasks
            seeds = range(args.first_seed, args.first_seed + count)
            jobs = [(suite, i, s) for i in range(len(tasks.suite(suite, args.data))) for s in seeds]
            curves, seconds = zip(*pool.map(partial(play, args=args), jobs), strict=True)
            show(suite, args.peer or "autoft", np.mean(curves, 0), stored.get(suite, {}))
            print(f"  {len(jobs)} searches, {np.mean(seconds):.1f} CPU seconds each\n", flush=True)


if __name__ == "__main__":
    main()
