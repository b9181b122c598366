"""Searches to look at, built from events as the scheduler would write them."""

import math
import random
from dataclasses import asdict

from autoft.core import events
from autoft.core.record import Record
from autoft.core.space import Param
from autoft.core.trial import Slot

LR = Param("lr", "float", 1e-4, 1e-5, 1e-1, log=True)
BATCH = Param("batch_size", "int", 32, 8, 128, step=8)
DROPOUT = Param("dropout", "float", 0.1, 0.05, 0.5)
OPTIMIZER = Param("optimizer", "choice", "adamw", values=["adamw", "sgd", "lion"])
MOMENTUM = Param("momentum", "float", 0.9, 0.0, 0.99, when={"optimizer": ["sgd"]})
PARAMS = (LR, BATCH, DROPOUT, OPTIMIZER, MOMENTUM)


class Scripted:
    """A record, with the events that made it."""

    def __init__(
        self, params=PARAMS, *, slots=2, ranks=0, args=(), fixed=None, notes=(), **options
    ):
        request = {"script": "train.py", "args": list(args), "fixed": fixed or {}}
        recipe = {"cwd": "/project", "program": ["python", "train.py"], "notes": list(notes)}
        recipe |= {"args": [*args, *(f"--{k}={v}" for k, v in request["fixed"].items())]}
        opened = events.Opened(
            events.FORMAT,
            "id",
            "2026-01-02T03:04:05+00:00",
            [*map(asdict, params)],
            recipe,
            request,
        )
        places = [Slot(n if ranks else 0, "secret-host", str(n), str(n)) for n in range(slots)]
        options = {"metric": "accuracy", "mode": "max", "seed": 7, **options}
        session = events.Session(opened.utc, 0.0, options, [*map(asdict, places)], ranks, "digest")
        self.events = [opened, session]
        self.record = Record(opened, session)
        self.free_at = [0.0] * slots

    def emit(self, *batch):
        for event in batch:
            self.events.append(event)
            self.record.apply(event)

    def start(self, params=None, curve=(), parent=None, slot_id=None, total=None, notes=None):
        space, number = self.record.space, len(self.record.history.trials)
        params = space.active({**{p.name: p.init for p in space.params}, **(params or {})})
        slot_id = self.free_at.index(min(self.free_at)) if slot_id is None else slot_id
        self.emit(events.Proposed(number, space.encode(params), params, parent, notes=notes or {}))
        self.emit(events.Started(number, slot_id, self.free_at[slot_id]))
        for epoch, score in enumerate(curve, 1):
            self.emit(events.Reported(number, score, epoch, 10.0 * epoch, total))
        return self.record.history.trials[number]

    def end(self, trial, state, score=None, **fields):
        fields.setdefault("seconds", 10.0 * max(len(trial.curve), 1))
        self.free_at[trial.slot_id] += fields["seconds"]
        self.emit(events.Ended(trial.id, state, score, **fields))
        return trial

    def finish(self, score, params=None, curve=None, parent=None, saved=True):
        trial = self.start(params, curve or [score], parent)
        model = f"{trial.folder}/model" if saved else None
        self.end(trial, "finished", score, saved=saved, model=model)
        if self.record.history.best is trial:
            self.emit(events.Published(trial.id))
        return trial

    def stop(self, curve, params=None, reason="behind the leaders"):
        return self.end(self.start(params, curve), "stopped", reason=reason)

    def fail(self, reason="exit status 1", output="", params=None):
        return self.end(self.start(params), "failed", reason=reason, output=output)

    def close(self, why=events.BUDGET_SPENT):
        self.emit(events.Closed(max(self.free_at), why))
        return self

    def draw(self, rng):
        return self.record.space.decode([rng.uniform(-1, 1) for _ in self.record.space.params])


def sampled(function, trials, params=PARAMS, seed=0, **options):
    """A random search in which every trial finishes."""
    search, rng = Scripted(params, **options), random.Random(seed)
    for number in range(trials):
        values = search.draw(rng) if number else search.record.space.initial
        search.finish(function(values), values)
    return search.close()


def typical(trials, **options):
    """Finished, stopped and failed trials, with learning curves."""
    search, rng = Scripted(**options), random.Random(0)
    for number in range(trials):
        values = search.draw(rng) if number else search.record.space.initial
        top = 0.95 - 0.06 * (math.log10(values["lr"]) + 2.5) ** 2 - 0.1 * values["dropout"]
        curve = [top * (1 - 0.6**epoch) + rng.gauss(0, 0.004) for epoch in range(1, 11)]
        if values["batch_size"] > 112:
            search.fail("out of memory", "Traceback\ntorch.OutOfMemoryError: CUDA", values)
        elif number > 3 and top < 0.85:
            search.stop(curve[: rng.randint(1, 4)], values)
        else:
            search.finish(curve[-1], values, curve)
    return search.close()
