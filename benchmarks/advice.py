"""Does a second search that follows the advice beat one that keeps the old ranges?

    python -m benchmarks.advice                                # simulated LoRA fine-tunes
    python -m benchmarks.advice --data DATA --suites deberta,imagenet,taskset,lora,deberta+low

Both resume the first search with as much budget again. With --fresh, both start anew.
"""

import argparse
import copy
import heapq
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import yaml

import autoft
from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import Param, Params, Space
from autoft.core.trial import NOT_FINITE, OUT_OF_MEMORY
from autoft.reporting.account.whole import account_of
from autoft.reporting.files.next_search import next_params
from autoft.search.budget import trainings_spent
from autoft.storage.paramfile import read_params

from .arena import sweeps

WORKERS = 2
REPORTS = 10
LAUNCH = 0.03  # of a training
BUDGETS = (10, 20, 10, 30)  # in full trainings; the searches take them in turn
SAMPLES = 4000  # configurations from which a task's truth is read
TOLERANCE = 0.1  # of the gain that is possible from a good start; any less counts as none


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    param_list: list[dict]
    train: Callable[[Params], tuple[list[float], str]]  # a curve, and why it ends early, if it does
    mode: str = "max"
    noise: float = 0.0  # what a seed adds to a curve
    kills: float = 0.0  # the share of the trials that are killed, whatever their values


@cache
def simulated(instance: int) -> Task:
    """A LoRA-like loss. Besides the learning rate, a parameter has no effect, or has its best
    value inside its range or beyond it. Trials may diverge, run out of memory or crash."""
    rng = np.random.default_rng([instance, *b"lora"])
    ranges = [
        ("learning_rate", 1e-5, 1e-2, "log"),
        ("weight_decay", 1e-4, 0.3, "log"),
        ("warmup_ratio", 0.02, 0.2, "linear"),
    ]
    param_list = [
        dict(name=name, type="float", greater_than=low, lower_than=high, scale=scale)
        for name, low, high, scale in ranges
    ] + [
        dict(name="lora_r", type="choice", values=[4, 8, 16, 32]),
        dict(name="batch_size", type="choice", values=[8, 16, 32, 64]),
        dict(name="optimizer", type="choice", values=["adamw", "adafactor", "lion"]),
    ]
    space = read_params({"param_list": param_list}).space
    best_lr = rng.uniform(-0.5, 1.1)
    cliff = best_lr + rng.uniform(0.15, 0.6)
    sizes = rng.lognormal(-3.7, 0.8, 5) * (rng.random(5) < 0.6)
    centres = rng.uniform(-1.6, 1.6, 4)
    coupling = rng.uniform(0, 0.25)  # a larger batch wants a larger learning rate
    optimizers = rng.permutation([0.0, rng.random(), 1.0])
    too_large, broken, flaky, explodes = rng.random(4) < [0.5, 0.5, 0.3, 0.5]
    broken_from = rng.choice([0, 32])  # a batch size

    def train(params: Params) -> tuple[list[float], str]:
        lr, *others = (coordinate(param, params[param.name]) for param in space.params[:5])
        if too_large and params["batch_size"] * params["lora_r"] ** 0.3 > 110:
            return [], OUT_OF_MEMORY
        if broken and params["optimizer"] == "lion" and params["batch_size"] >= broken_from:
            return [], "exit status 1"
        lr -= coupling * others[3]
        if lr > cliff:
            return ([1.45] + [7.5] * (REPORTS - 1), "") if explodes else ([3.0, 8.0], NOT_FINITE)
        loss = 0.8 + 0.25 * (lr - best_lr) ** 2 * (3 if lr > best_lr else 1)
        loss += sizes[:4] @ ((np.array(others) - centres) ** 2 / (1 + abs(centres)))
        loss += 2 * sizes[4] * optimizers[space.params[5].values.index(params["optimizer"])]
        left = 1 - np.arange(1, REPORTS + 1) / REPORTS
        return (loss + 0.5 * left**3 + 0.08 * (lr - best_lr) * left).tolist(), ""

    noise = rng.lognormal(-5.8, 0.7)
    return Task(f"simulated-{instance}", param_list, train, "min", noise, 0.06 * flaky)


def coordinate(param: Param, value: float) -> float:
    """Past -1 or 1 beyond the range, which advice may widen. The choices here double."""
    if param.values:
        return (2 * math.log2(value / param.values[0]) + 1) / len(param.values) - 1
    start, end = param.span
    return 2 * ((math.log(value) if param.log else value) - start) / (end - start) - 1


def recorded(suite: str, data: Path) -> Iterator[Task]:
    for sweep in sweeps.suite(suite, data):

        def train(params: Params, sweep: sweeps.Task = sweep) -> tuple[list[float], str]:
            # Beyond what was recorded, the nearest choice stands in: widening gains nothing there.
            nearest = {
                p["name"]: min(p["values"], key=lambda value, p=p: abs(value - params[p["name"]]))
                for p in sweep.param_list
                if p["type"] == "choice" and params[p["name"]] not in p["values"]
            }
            run = sweep.train(params | nearest)
            step = max(round(len(run.curve) / run.reached / REPORTS), 1) if run.curve else 1
            return run.curve[step - 1 :: step], "" if run.reached == 1 else NOT_FINITE

        yield Task(sweep.name, sweep.param_list, train)


class Truth:
    """What a large sample of a task shows. Higher scores are better here."""

    def __init__(self, task: Task) -> None:
        self.task, self.space = task, read_params({"param_list": task.param_list}).space
        points = np.random.default_rng(0).uniform(-1, 1, (SAMPLES, len(self.space.params)))
        self.configs = [self.space.decode(point) for point in points]
        self.scores = np.array([self.score(params) for params in self.configs])
        self.ranked = [n for n in np.argsort(-self.scores) if self.scores[n] > -math.inf]

    def score(self, params: Params) -> float:
        curve, failure = self.task.train(params)
        return -math.inf if failure else curve[-1] * (1 if self.task.mode == "max" else -1)

    def start(self, seed: int) -> Params:
        """As in the arena: better than 80% of the configurations, every third time than 20%."""
        place = int(len(self.ranked) * (0.8 if seed % 3 == 2 else 0.2))
        return self.configs[self.ranked[place + seed % 50]]

    def regret(self, params: Params) -> float:
        """0 for the sample's best configuration, and 1 for a good start."""
        best = self.scores[self.ranked[0]]
        return float((best - self.score(params)) / (best - self.score(self.start(0))))

    def is_lost(self, space: Space) -> bool:
        """Whether the space lacks every configuration that is as good as the best."""

        def allows(param: Param, value: float) -> bool:
            return value in param.values if param.values else param.low <= value <= param.high

        configs = (self.configs[n] for n in self.ranked)
        kept = (c for c in configs if all(allows(p, c[p.name]) for p in space.params))
        return (best := next(kept, None)) is None or self.regret(best) > TOLERANCE


truth_of = cache(Truth)


def spend(tuner: autoft.Search, task: Task, seed: int) -> None:
    """Runs a search to the end of its budget, on a simulated clock."""
    due, now, failures, rng = [], 0.0, {}, np.random.default_rng(seed)
    while True:
        while len(due) < WORKERS and (trial := tuner.ask()) is not None:
            curve, failures[trial.id] = task.train(trial.params)
            if trial.id and rng.random() < task.kills:
                curve, failures[trial.id] = [], "signal SIGKILL"
            curve = curve + rng.normal(rng.normal(0, task.noise), task.noise / 2, len(curve))
            length = REPORTS if failures[trial.id] else len(curve)
            heapq.heappush(due, (now + LAUNCH + 1 / length, trial.id, now, length, curve.tolist()))
        if not due:
            return
        now, number, began, length, curve = heapq.heappop(due)
        trial, seconds = tuner.trials[number], 3600 * (now - began)
        done = len(trial.curve) + 1
        if done > len(curve):
            tuner.tell(trial, None, seconds=seconds)
            trial.reason = failures[number]
        elif done == length:
            tuner.tell(trial, curve[-1], done, seconds)
        elif tuner.report(trial, curve[done - 1], done, seconds, length):
            heapq.heappush(due, (now + 1 / length, number, began, length, curve))


def new_search(task: Task, file: dict, seed: int, budget: int, **options: str) -> autoft.Search:
    return autoft.Search(file, seed=seed, mode=task.mode, workers=WORKERS, budget=budget, **options)


def first_search(task: Task, seed: int, **options: str) -> tuple[dict, Record]:
    """Its parameter file, and its record."""
    start, budget = truth_of(task).start(seed), BUDGETS[seed % len(BUDGETS)]
    file = {"param_list": [{**p, "init_value": start[p["name"]]} for p in task.param_list]}
    tuner = new_search(task, file, seed, budget, **options)
    spend(tuner, task, seed)
    space = [asdict(param) for param in tuner.history.space.params]
    record = Record(
        events.Opened(events.FORMAT, "", "", space, {"cwd": "", "program": []}, {}),
        events.Session("", 0.0, {"mode": task.mode, "budget": str(budget)}, [{}], 0, ""),
    )
    record.history = tuner.history
    record.apply(events.Closed(0.0, events.BUDGET_SPENT))
    return file, record


def advised(record: Record) -> dict | None:
    """The content of next_params.yaml."""
    text = next_params(record, account_of(record).advice)
    return yaml.safe_load(text) if text else None


def second_search(task: Task, first: Record, file: dict, seed: int, fresh: bool) -> float:
    """The regret of its winner, without the noise."""
    budget = int(first.options.trainings)
    tuner = new_search(task, file, seed + 10**6, budget)
    if not fresh:
        space, history = tuner.history.space, tuner.history
        vars(history).update(vars(copy.deepcopy(first.history)))
        history.change_space(space, {})
        history.budget = replace(history.budget, trainings=trainings_spent(history) + budget)
    spend(tuner, task, seed + 10**6)
    return truth_of(task).regret(tuner.best.params)


def jobs(suite: str, data: Path | None, seeds: range) -> Iterator[tuple[Task, int]]:
    if suite == "simulated":
        yield from ((simulated(seed // 2), seed) for seed in seeds)
    else:
        tasks = list(recorded(suite, data))
        yield from ((tasks[seed % len(tasks)], seed) for seed in seeds)


def show(name: str, searches: int, lost: int, pairs: list[tuple[float, float]]) -> None:
    """`pairs`: the regrets with the advice and without, where there was advice."""
    following, keeping = map(statistics.fmean, zip(*pairs, strict=True))
    differences = [a - b for a, b in pairs]
    error = statistics.stdev(differences) / math.sqrt(len(pairs))
    print(
        f"{name}: advice in {len(pairs)} of {searches} searches, the best region lost in {lost}. "
        f"Regret {following:.3f} with it, {keeping:.3f} without (difference ± {error:.3f}); "
        f"better in {sum(x < 0 for x in differences)}, worse in {sum(x > 0 for x in differences)}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="the arena's data")
    parser.add_argument("--suites", default="simulated")
    parser.add_argument("--searches", type=int, default=100, help="of each suite")
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--fresh", action="store_true")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.searches)
    lost, pairs = dict[str, int](), dict[str, list[tuple[float, float]]]()
    for suite in args.suites.split(","):
        lost[suite], pairs[suite] = 0, []
        for task, seed in jobs(suite, args.data, seeds):
            old, record = first_search(task, seed)
            if new := advised(record):
                lost[suite] += truth_of(task).is_lost(read_params(new).space)
                both = (second_search(task, record, file, seed, args.fresh) for file in (new, old))
                pairs[suite].append(tuple(both))
        if len(pairs[suite]) > 1:
            show(suite, len(seeds), lost[suite], pairs[suite])
    if len(pairs) > 1:
        every = [pair for own in pairs.values() for pair in own]
        show("all", len(seeds) * len(pairs), sum(lost.values()), every)


if __name__ == "__main__":
    main()
