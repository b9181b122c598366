"""Each option that `Search` takes acts, and each other is refused by name."""

import pytest

import autoft
from autoft.api.keywords import RunKeywords, SearchKeywords
from autoft.core.options import OPTIONS
from autoft.search import budget

SPACE = {"param_list": [{"name": "x", "type": "float", "init_value": 0.9, "min": 0, "max": 1}]}
# An option's value, and the others that it needs.
ACTING = {
    "metric": ("loss", {}),
    "mode": ("min", {}),
    "budget": (3, {}),
    "n_trials": (5, {}),
    "constraint": ("size<=0.5", {}),
    "tuning_strategy": ("random", {}),
    "evaluator": ("fulltrail", {}),
    "popsize": (2, {"tuning_strategy": "pshe2"}),
    "round": (1, {}),
    "seed": (1, {}),
}


def course(**options):
    search = autoft.Search(SPACE, **{"seed": 0} | options)
    while len(search.trials) < 14 and (trial := search.ask()):
        x = trial.params["x"]
        if all(search.report(trial, x * n, seconds=n, total=10) for n in range(1, 10)):
            search.tell(trial, x * 10, seconds=10, metrics={"size": x})
    return [(trial.params, trial.state) for trial in search.trials]


def test_editors_know_every_option():
    assert RunKeywords.__annotations__.keys() == OPTIONS.keys()
    assert SearchKeywords.__annotations__.keys() == {*ACTING, "workers", "warm_start"}


@pytest.mark.parametrize("name", ACTING)
def test_it_changes_the_course_of_a_search(name):
    value, others = ACTING[name]
    assert course(**others, **{name: value}) != course(**others)


def test_workers_multiply_what_a_budget_of_time_allows():
    def trainings(workers):
        search = autoft.Search(SPACE, budget="30s", workers=workers)
        search.tell(search.ask(), 1.0, seconds=10)
        return budget.trainings_left_in_all(search.history)

    assert (trainings(1), trainings(4)) == (2, 8)


def test_n_trials_is_exact():
    assert len(course(n_trials=5)) == 5


@pytest.mark.parametrize("name", sorted(OPTIONS.keys() - SearchKeywords.__annotations__.keys()))
def test_any_other_is_refused_by_name(name):
    with pytest.raises(autoft.AutoftError, match=f"'{name}' is an option of autoft.run"):
        autoft.Search(SPACE, **{name: "1"})
