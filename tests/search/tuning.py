"""Spaces, objectives and a training loop for the tests of searches."""

import math

import autoft

STRATEGIES = ["gp", "pshe2", "hazero", "random"]
EVALUATORS = ["earlystop", "fulltrail", "populationbased"]


def number(name, low=0, high=1, init=0.9, **more):
    bounds = {"greater_than": low, "lower_than": high}
    return {"name": name, "type": "float", "init_value": init, **bounds, **more}


def whole(name, low, high, init, **more):
    return number(name, low, high, init, **more) | {"type": "int"}


def choice(name, *values, **more):
    return {"name": name, "type": "choice", "init_value": values[0], "values": list(values), **more}


def search_of(*params, strategy="gp", evaluator="earlystop", seed=0, **options):
    space = {"param_list": list(params) or [number("x"), number("y")]}
    return autoft.Search(space, tuning_strategy=strategy, evaluator=evaluator, seed=seed, **options)


def bowl(params):
    """0 at best, where x and y are 0.3."""
    return -((params["x"] - 0.3) ** 2) - (params.get("y", 0.3) - 0.3) ** 2


def rising(params, reports=10):
    """A curve whose first report already ranks it."""
    return [math.exp(4 * bowl(params)) * (k / reports) ** 0.3 for k in range(1, reports + 1)]


def run(search, objective, trials):
    """One trial at a time. `objective` gives a score, None, or a curve that is reported in full."""
    for _ in range(trials):
        if (trial := search.ask()) is None:
            break
        result = objective(trial.params)
        if not isinstance(result, list):
            search.tell(trial, result)
        elif all(search.report(trial, score) for score in result):
            search.tell(trial, result[-1])
    return search


def in_state(search, state):
    return [trial for trial in search.trials if trial.state == state]


def tried(search):
    return [trial.params for trial in search.trials]
