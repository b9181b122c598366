"""Other tuners behind ask/report/tell. Each starts from init_value."""

import datetime
import itertools
import logging
import types
import warnings

import numpy as np

from . import tasks


class Random:
    def __init__(self, spec, seed):
        self.space, self.rng = spec["param_list"], np.random.default_rng(seed)
        self.queue = [{p["name"]: p["init_value"] for p in self.space}]

    def ask(self):
        return types.SimpleNamespace(
            params=self.queue.pop() if self.queue else tasks.sample(self.space, self.rng)
        )

    def report(self, trial, score, **_):
        return True

    def tell(self, trial, score, **_):
        pass


class Optuna:
    """Numeric choices are given as an index range, the form in which Optuna sees their order."""

    def __init__(self, spec, seed, sampler, pruner):
        import optuna

        warnings.simplefilter("ignore")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        d, self.state = optuna.distributions, optuna.trial.TrialState
        self.dists, self.ordered, first = {}, {}, {}
        for p in spec["param_list"]:
            name, first[p["name"]] = p["name"], p["init_value"]
            if p["type"] != "choice":
                kind = d.IntDistribution if p["type"] == "int" else d.FloatDistribution
                self.dists[name] = kind(p["greater_than"], p["lower_than"], log=p["scale"] == "log")
            elif isinstance(p["values"][0], str):
                self.dists[name] = d.CategoricalDistribution(p["values"])
            else:
                self.dists[name], self.ordered[name] = (
                    d.IntDistribution(0, len(p["values"]) - 1),
                    p["values"],
                )
                first[name] = p["values"].index(p["init_value"])
        self.study = optuna.create_study(
            direction="maximize",
            sampler={"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}[sampler](
                seed=seed
            ),
            pruner={
                "none": optuna.pruners.NopPruner,
                "median": optuna.pruners.MedianPruner,
                "asha": lambda: optuna.pruners.SuccessiveHalvingPruner(
                    min_resource=1, reduction_factor=3
                ),
            }[pruner](),
        )
        self.study.enqueue_trial(first)

    def ask(self):
        t = self.study.ask(self.dists)
        params = {n: self.ordered[n][v] if n in self.ordered else v for n, v in t.params.items()}
        return types.SimpleNamespace(params=params, inner=t, step=0)

    def report(self, trial, score, **_):
        trial.step += 1
        trial.inner.report(score, trial.step)
        if trial.inner.should_prune():
            self.study.tell(trial.inner, state=self.state.PRUNED)
            return False
        return True

    def tell(self, trial, score, **_):
        if score is None:
            self.study.tell(trial.inner, state=self.state.FAIL)
        else:
            self.study.tell(trial.inner, score)


class SyneTune:
    """ASHA with conformal quantile regression (CQR), with its default settings."""

    def __init__(self, spec, seed, reports):
        from syne_tune import config_space as domains
        from syne_tune.optimizer.baselines import ASHACQR

        warnings.simplefilter("ignore")
        logging.getLogger("syne_tune").setLevel(logging.ERROR)
        space, first, self.ordered = {}, {}, {}
        for p in spec["param_list"]:
            name, first[p["name"]] = p["name"], p["init_value"]
            if p["type"] != "choice":
                kind = ("log" if p["scale"] == "log" else "") + (
                    "randint" if p["type"] == "int" else "uniform"
                )
                space[name] = getattr(domains, kind)(p["greater_than"], p["lower_than"])
            elif isinstance(p["values"][0], str):
                space[name] = domains.choice(p["values"])
            else:
                space[name], self.ordered[name] = (
                    domains.randint(0, len(p["values"]) - 1),
                    p["values"],
                )
                first[name] = p["values"].index(p["init_value"])
        self.ids = itertools.count()
        self.scheduler = ASHACQR(
            space,
            "score",
            "step",
            reports,
            do_minimize=False,
            random_seed=seed,
            points_to_evaluate=[first],
        )

    def ask(self):
        from syne_tune.backend.trial_status import Trial

        config = self.scheduler.suggest().config
        inner = Trial(next(self.ids), config, datetime.datetime.now())
        self.scheduler.on_trial_add(inner)
        params = {n: self.ordered[n][v] if n in self.ordered else v for n, v in config.items()}
        return types.SimpleNamespace(params=params, inner=inner, step=0)

    def report(self, trial, score, **_):
        trial.step += 1
        decision = self.scheduler.on_trial_result(trial.inner, {"score": score, "step": trial.step})
        return decision == "CONTINUE"

    def tell(self, trial, score, **_):
        if score is None:
            self.scheduler.on_trial_error(trial.inner)
        else:
            self.scheduler.on_trial_complete(trial.inner, {"score": score, "step": trial.step + 1})


def make(name, spec, seed, reports=tasks.REPORTS):
    if name == "random":
        return Random(spec, seed)
    if name == "syne-tune-cqr":
        return SyneTune(spec, seed, reports)
    _, sampler, pruner = (name + "-none").split("-")[:3]  # optuna-tpe, optuna-gp-median, ...
    return Optuna(spec, seed, sampler, pruner)
