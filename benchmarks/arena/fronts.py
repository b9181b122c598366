"""Two objectives: python -m benchmarks.arena.fronts --data DIR [TUNER:TRAININGS ...]

LCBench's accuracy against a latency that follows the network's size and the batch. The figure is
the hypervolume of the finished trials, as a share of that of 3,000 random settings. Its corner is a
median setting's accuracy and the longest latency.
"""

import argparse
import statistics
import warnings
from pathlib import Path

import numpy as np

import autoft

from . import nights, sweeps, tasks

LAUNCH = 0.03  # of a training


def latency(params) -> float:
    size = params["num_layers"] * params["max_units"] / 100
    return (1 + size) * (params["batch_size"] / 16) ** -0.15


def hypervolume(points, corner) -> float:
    volume, best = 0.0, corner[0]
    for score, cost in sorted(points, key=lambda point: point[1]):
        volume += max(score - best, 0) * max(corner[1] - cost, 0)
        best = max(best, score)
    return volume


def with_autoft(task, spec, seed, trainings):
    objectives = {"metric": ["accuracy", "latency"], "mode": ["max", "min"]}
    search = autoft.Search(
        spec, seed=seed, budget=f"{trainings * (1 + LAUNCH) * 100:.0f}s", **objectives
    )
    while trial := search.ask():
        curve = task.train(trial.params).curve
        for done, score in enumerate(curve, 1):
            seconds = 100 * (LAUNCH + done / len(curve))
            if done == len(curve):
                search.tell(trial, score, done, seconds, {"latency": latency(trial.params)})
                yield score, latency(trial.params)
            elif not search.report(trial, score, done, seconds, len(curve)):
                break


def with_optuna(task, spec, seed, trainings, sampler):
    import optuna

    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = getattr(optuna.samplers, f"{sampler}Sampler")(seed=seed)
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
    study.enqueue_trial({p["name"]: p["init_value"] for p in spec["param_list"]})
    for _ in range(trainings):
        trial = study.ask()
        for p in spec["param_list"]:
            suggest = trial.suggest_int if p["type"] == "int" else trial.suggest_float
            suggest(p["name"], p["greater_than"], p["lower_than"], log=p["scale"] == "log")
        point = task.train(trial.params).curve[-1], latency(trial.params)
        study.tell(trial, point)
        yield point


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tuners", nargs="*", default=["autoft:20", "TPE:40", "NSGAII:40", "GP:40"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--suite", default="lcbench")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    scales = {}
    for task in sweeps.suite(args.suite, args.data):
        rng = np.random.default_rng(0)
        draws = [tasks.sample(task.param_list, rng) for _ in range(3000)]
        points = [(task.train(draw).curve[-1], latency(draw)) for draw in draws]
        corner = task.median, max(cost for _, cost in points)
        scales[task.name] = corner, hypervolume(points, corner)
    for tuner in args.tuners:
        name, trainings = tuner.split(":")
        shares = []
        for number, task in enumerate(sweeps.suite(args.suite, args.data)):
            for seed in range(number, number + args.seeds):
                given = task, nights.param_file(task, seed), seed, int(trainings)
                points = with_autoft(*given) if name == "autoft" else with_optuna(*given, name)
                corner, most = scales[task.name]
                shares.append(hypervolume(list(points), corner) / most)
        error = statistics.stdev(shares) / len(shares) ** 0.5
        print(f"{tuner:10} {statistics.fmean(shares):.3f} +- {error:.3f}", flush=True)


if __name__ == "__main__":
    main()
