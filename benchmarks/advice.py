"""How often is each kind of advice wrong, and how often is it given when it is due?

    python -m benchmarks.advice --cache DIR                    # simulated LoRA fine-tunes
    python -m benchmarks.advice --cache DIR --data DATA --suites deberta,imagenet,taskset,lora

The searches are recorded in DIR, so only the first run is slow.
"""

import argparse
import heapq
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

import autoft
from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import Param, Params
from autoft.core.trial import NOT_FINITE, OUT_OF_MEMORY
from autoft.reporting.account import advice, failures, ranges
from autoft.storage.paramfile import read_params

from .arena import sweeps

WORKERS = 2
REPORTS = 10
LAUNCH = 0.03  # of a training
BUDGETS = (10, 20, 20, 50)  # in full trainings; the searches take them in turn
SAMPLES = 4000  # configurations from which a task's truth is read
TOLERANCE = 0.1  # of the gain that is possible from a good start; any less counts as none
KINDS = ("avoid", "narrow", "widen", "go on")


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
    too_large, broken, flaky = rng.random(3) < [0.5, 0.3, 0.3]

    def train(params: Params) -> tuple[list[float], str]:
        lr, *others, _ = space.encode(params)
        if too_large and params["batch_size"] * params["lora_r"] ** 0.3 > 110:
            return [], OUT_OF_MEMORY
        if broken and params["optimizer"] == "lion":
            return [], "exit status 1"
        lr -= coupling * others[3]
        if lr > cliff:
            return [3.0, 8.0], NOT_FINITE
        loss = 0.8 + 0.25 * (lr - best_lr) ** 2 * (3 if lr > best_lr else 1)
        loss += sizes[:4] @ ((others - centres) ** 2 / (1 + abs(centres)))
        loss += 2 * sizes[4] * optimizers[space.params[5].values.index(params["optimizer"])]
        left = 1 - np.arange(1, REPORTS + 1) / REPORTS
        return (loss + 0.5 * left**3 + 0.08 * (lr - best_lr) * left).tolist(), ""

    noise = rng.lognormal(-5.8, 0.7)
    return Task(f"simulated-{instance}", param_list, train, "min", noise, 0.06 * flaky)


def recorded(suite: str, data: Path) -> Iterator[Task]:
    for sweep in sweeps.suite(suite, data):

        def train(params: Params, sweep: sweeps.Task = sweep) -> tuple[list[float], str]:
            run = sweep.train(params)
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
        self.profile = cache(self._profile)

    def score(self, params: Params) -> float:
        curve, failure = self.task.train(params)
        return -math.inf if failure else curve[-1] * (1 if self.task.mode == "max" else -1)

    def start(self, seed: int) -> Params:
        """As in the arena: better than 80% of the configurations, every third time than 20%."""
        place = int(len(self.ranked) * (0.8 if seed % 3 == 2 else 0.2))
        return self.configs[self.ranked[place + seed % 50]]

    def _profile(self, name: str) -> list[float]:
        """The mean score of the 20 best configurations, as one parameter crosses its range."""
        param = self.space.params[self.space.names.index(name)]
        values = param.values or [param.decode(x) for x in np.linspace(-1, 1, 11)]
        top = [self.configs[n] for n in self.ranked[:20]]
        worst = self.scores[self.ranked[-1]]  # stands for a failure
        return [np.mean([max(self.score(c | {name: v}), worst) for c in top]) for v in values]

    def best_within(self, param: Param) -> float:
        for n in self.ranked:
            value = self.configs[n][param.name]
            if value in param.values if param.values else param.low <= value <= param.high:
                return self.scores[n]
        return -math.inf

    def fails_at_an_end(self, name: str) -> bool:
        """Whether the highest or the lowest twentieth of a parameter's values mostly fail."""
        order = np.argsort([params[name] for params in self.configs])
        ends = order[: SAMPLES // 20], order[-SAMPLES // 20 :]
        return any(np.isinf(self.scores[end]).mean() > 0.9 for end in ends)


truth_of = cache(Truth)


def search(task: Task, start: Params, seed: int, budget: int, **options: str) -> list[dict]:
    """The trials that a search ends within its budget, in their order."""
    param_list = [{**entry, "init_value": start[entry["name"]]} for entry in task.param_list]
    given = dict(seed=seed, mode=task.mode, workers=WORKERS, budget=budget, **options)
    tuner, rng = autoft.Search({"param_list": param_list}, **given), np.random.default_rng(seed)
    due, now, failures = [], 0.0, {}
    while now * WORKERS < budget * (1 + LAUNCH):
        while len(due) < WORKERS and (trial := tuner.ask()) is not None:
            curve, failures[trial.id] = task.train(trial.params)
            if trial.id and rng.random() < task.kills:
                curve, failures[trial.id] = [], "signal SIGKILL"
            curve = curve + rng.normal(rng.normal(0, task.noise), task.noise / 2, len(curve))
            length = REPORTS if failures[trial.id] else len(curve)
            heapq.heappush(due, (now + LAUNCH + 1 / length, trial.id, now, length, curve.tolist()))
        if not due:
            break
        now, number, began, length, curve = heapq.heappop(due)
        trial, seconds = tuner.trials[number], 3600 * (now - began)
        done = len(trial.curve) + 1
        if done > len(curve):
            tuner.tell(trial, None, seconds=seconds)
        elif done == length:
            tuner.tell(trial, curve[-1], done, seconds)
        elif tuner.report(trial, curve[done - 1], done, seconds, length):
            heapq.heappush(due, (now + 1 / length, number, began, length, curve))
    return [
        dict(
            params=trial.params,
            state=trial.state,
            curve=[report.score for report in trial.curve],
            reason=failures[trial.id] if trial.state == "failed" else "",
        )
        for trial in tuner.trials
        if trial.ended
    ]


def as_record(truth: Truth, trials: list[dict], budget: int) -> Record:
    space = [asdict(param) for param in truth.space.params]
    options = {"mode": truth.task.mode, "budget": str(budget)}
    record = Record(
        events.Opened(events.FORMAT, "", "", space, {"cwd": "", "program": []}, {}),
        events.Session("", 0.0, options, [{}], 0, ""),
    )
    for number, trial in enumerate(trials):
        params, curve = trial["params"], trial["curve"]
        record.apply(events.Proposed(number, truth.space.encode(params), params))
        for progress, score in enumerate(curve, 1):
            record.apply(events.Reported(number, score, progress))
        score = curve[-1] if trial["state"] == "finished" else None
        record.apply(events.Ended(number, trial["state"], score, reason=trial["reason"]))
    record.apply(events.Closed(0.0, events.BUDGET_SPENT))
    return record


class Judge:
    """Whether advice is right for one task."""

    def __init__(self, truth: Truth) -> None:
        self.truth, self.best = truth, truth.scores.max()
        self.tolerance = TOLERANCE * (self.best - truth.score(truth.start(0)))

    def is_wrong(self, tip: advice.Tip, record: Record) -> bool:
        truth = self.truth
        if tip.kind == "go on":
            return self.best - truth.score(record.history.best.params) < self.tolerance / 2
        if tip.kind == "same score":
            return True
        profile = truth.profile(tip.param.name)
        if tip.kind == "widen":
            end, other_end = (profile[-1], profile[0]) if tip.upwards else (profile[0], profile[-1])
            return end < max(profile) - self.tolerance / 2 or end <= other_end
        return truth.best_within(tip.param) < self.best - self.tolerance

    def due(self, record: Record) -> Iterator[str]:
        truth = self.truth
        if self.best - truth.score(record.history.best.params) > 2.5 * self.tolerance:
            yield "go on"
        if len(failures.failed(record)) >= 3 and any(map(truth.fails_at_an_end, truth.space.names)):
            yield "avoid"
        for param in truth.space.params:
            profile = np.array(truth.profile(param.name))
            good = profile > profile.max() - self.tolerance
            if param.ordered and not param.values and good.mean() < 0.4:
                yield "narrow"
            if param.ordered and profile.argmax() in (0, len(profile) - 1) and not good.all():
                upwards = bool(profile.argmax())
                if ranges.widened(param, upwards) != param:
                    yield "widen"


def play(task: Task, seed: int, cache: Path | None = None, **options: str) -> tuple[Judge, Record]:
    truth = truth_of(task)
    start, budget = truth.start(seed), BUDGETS[seed % len(BUDGETS)]
    file = cache and cache / f"{task.name}-{seed}.json"
    if file and file.exists():
        trials = json.loads(file.read_text())
    else:
        trials = search(task, start, seed, budget, **options)
        if file:
            file.write_text(json.dumps(trials))
    return Judge(truth), as_record(truth, trials, budget)


def count(searches: Iterable[tuple[Judge, Record]]) -> dict[str, Counter]:
    """For each kind, the searches in which it was given, wrong, due, and both due and given."""
    counts = defaultdict(Counter)
    for judge, record in searches:
        if record.history.best is None:
            continue
        tips = advice.advice(record)
        given, due = {tip.kind for tip in tips}, set(judge.due(record))
        wrong = {tip.kind for tip in tips if judge.is_wrong(tip, record)}
        for kind in KINDS:
            counts[kind].update(
                searches=1,
                given=int(kind in given),
                wrong=int(kind in wrong),
                due=int(kind in due),
                found=int(kind in due and kind in given),
            )
    return counts


def jobs(suite: str, data: Path | None, seeds: range) -> Iterator[tuple[Task, int]]:
    if suite == "simulated":
        yield from ((simulated(seed // 2), seed) for seed in seeds)
    else:
        tasks = list(recorded(suite, data))
        yield from ((tasks[seed % len(tasks)], seed) for seed in seeds)


def show(name: str, counts: dict[str, Counter]) -> None:
    print(f"{name}: {counts[KINDS[0]]['searches']} searches")
    for kind, n in counts.items():
        print(
            f"  {kind:7} given in {n['given']:3}, wrong in {n['wrong']:2} "
            f"({n['wrong'] / n['searches']:4.1%} of all); given in {n['found']} of {n['due']} due",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cache", type=Path, help="a folder for the recorded searches")
    parser.add_argument("--data", type=Path, help="the arena's data")
    parser.add_argument("--suites", default="simulated")
    parser.add_argument("--searches", type=int, default=200, help="of each suite")
    parser.add_argument("--first_seed", type=int, default=0)
    args = parser.parse_args()
    if args.cache:
        args.cache.mkdir(parents=True, exist_ok=True)
    seeds = range(args.first_seed, args.first_seed + args.searches)
    for suite in args.suites.split(","):
        show(suite, count(play(*job, args.cache) for job in jobs(suite, args.data, seeds)))


if __name__ == "__main__":
    main()
