"""Tasks that replay recorded sweeps: a configuration gets a recorded training that lies near it."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from . import tasks

RECORDED = ("deberta", "imagenet", "taskset", "lora")
KEPT = 0.6  # of each range, by a cautious user
POINTS = 30  # of a whole recorded curve; a shorter one diverged there


@dataclass(frozen=True)
class Run:
    curve: list[float]  # at even intervals; higher is better
    reached: float = 1.0  # the share of the training that it completes; under 1, it crashes
    cost: float = 1.0  # of the whole training, in typical trainings


@dataclass(frozen=True)
class Task:
    name: str
    param_list: list[dict[str, Any]]
    train: Callable[[tasks.Params], Run]
    best: float
    median: float


@cache
def suite(name: str, data: Path | None = None) -> list[Task]:
    """`NAME+blind` hides the parameters' names, and `NAME+low` lowers the top of each range."""
    plain, _, variant = name.partition("+")
    if variant:
        change = {"blind": _unnamed, "low": _cautious}[variant]
        return [change(task) for task in suite(plain, data)]
    if name not in RECORDED:
        return [_from_curves(task) for task in tasks.suite(name, data)]
    assert data, f"{name} needs the data's folder"
    lines = (data / "sweeps" / f"{name}.jsonl").read_text().splitlines()
    return [_from_record(json.loads(line)) for line in lines]


def _unnamed(task: Task) -> Task:
    space = [param | {"name": f"p{index}"} for index, param in enumerate(task.param_list)]

    def train(params: tasks.Params) -> Run:
        return task.train({p["name"]: params[f"p{i}"] for i, p in enumerate(task.param_list)})

    return replace(task, param_list=space, train=train)


def _cautious(task: Task) -> Task:
    space = [dict(param) for param in task.param_list]
    for param in space:
        if param["type"] == "float":
            low, high = param["greater_than"], param["lower_than"]
            top = (
                low * (high / low) ** KEPT if param["scale"] == "log" else low + KEPT * (high - low)
            )
            param["lower_than"] = top
    rng = np.random.default_rng(0)
    runs = [task.train(tasks.sample(space, rng)) for _ in range(2000)]
    finals = [run.curve[-1] for run in runs if run.reached == 1]
    return replace(task, param_list=space, best=max(finals), median=float(np.median(finals)))


def _position(param: dict[str, Any], value: Any) -> float:
    """From 0 to 1, on the parameter's own scale."""
    if param["type"] == "choice":
        return param["values"].index(value) / max(len(param["values"]) - 1, 1)
    scale = math.log if param["scale"] == "log" else float
    low, high = scale(param["greater_than"]), scale(param["lower_than"])
    return (scale(value) - low) / (high - low)


def _from_record(record: dict[str, Any]) -> Task:
    space, runs = record["param_list"], record["runs"]
    weights = np.array([param["weight"] for param in space])
    positions = np.array([list(map(_position, space, run["values"])) for run in runs])
    points = 1 if record.get("final_only") else POINTS

    def train(params: tasks.Params) -> Run:
        position = np.array([_position(param, params[param["name"]]) for param in space])
        distances = (((positions - position) * weights) ** 2).sum(axis=1)
        order = np.argsort(distances, kind="stable")
        # Where runs lie densely, take one of the nearest few, so each configuration has its noise.
        run = runs[order[zlib.crc32(position.round(9).tobytes()) % record.get("among", 1)]]
        if points > 1:
            return Run(run["curve"], len(run["curve"]) / points, run["cost"])
        if not run["curve"]:
            return Run([], 0.99)  # with no curve, a divergence shows only at the end
        # A grid of final scores: interpolate along the first parameter, the learning rate.
        row = [i for i in order if runs[i]["curve"] and runs[i]["values"][1:] == run["values"][1:]]
        row.sort(key=lambda i: positions[i, 0])
        scores = [runs[i]["curve"][0] for i in row]
        return Run([float(np.interp(position[0], positions[row, 0], scores))])

    finals = [run["curve"][-1] for run in runs if len(run["curve"]) == points]
    params = [{key: value for key, value in param.items() if key != "weight"} for param in space]
    return Task(record["name"], params, train, max(finals), float(np.median(finals)))


def _from_curves(task: tasks.Task) -> Task:
    def train(params: tasks.Params) -> Run:
        curve = task.train(params)
        return Run(curve) if curve else Run([], 0.0)

    scales = json.loads((Path(__file__).parent / "scales.json").read_text())
    best, median = task.scale or scales[task.name].values()
    return Task(task.name, task.param_list, train, best, median)
