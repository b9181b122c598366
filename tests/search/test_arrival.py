"""What the optimizer's rates in several trials show of a tuned value."""

from dataclasses import asdict

import pytest
from reporting.searches import Scripted

from autoft.core.observed import Observed
from autoft.core.space import Param
from autoft.search import arrival

GIVEN = (0.01, 0.1, 0.03)


def problem(name, rates, how="copied", role="lr"):
    search = Scripted([Param(name, "float", 0.01, 0.001, 1.0)])
    for given in GIVEN:
        steps = {str(step): rates(given, step) for step in (1, 2, 4, 8)}
        seen = Observed(python=True, trained=True, values={name: how}, optimizer={role: steps})
        trial = search.start({name: given}, [given])
        search.end(trial, "finished", given, observed=asdict(seen))
    found = arrival.problem(search.record, trial)
    return found and found.message


@pytest.mark.parametrize(
    "rates",
    [
        lambda given, step: [given],
        lambda given, step: [given * 64 / 256],
        lambda given, step: [given * (step - 1) / 100],
        lambda given, step: [1e-6 if step < 8 else given],
        lambda given, step: [1e-5, given / 10, given],
    ],
    ids=["as given", "scaled", "warmed up", "after a fixed warm-up", "for each group"],
)
def test_a_rate_that_depends_on_the_given_one_has_arrived(rates):
    assert problem("optim.lr", rates) is None


@pytest.mark.parametrize("rate", [0.007, GIVEN[0]])
def test_a_rate_that_the_library_sets_itself_is_named(rate):
    found = problem("lr0", lambda given, step: [rate / step], how="used")
    assert found.startswith("lr0 does not reach") and f"uses lr {rate}" in found


def test_weight_decay_that_the_script_uses_may_be_part_of_the_loss():
    assert problem("weight_decay", lambda *_: [0.0], "used", "weight_decay") is None
    assert problem("weight_decay", lambda *_: [0.0], "copied", "weight_decay")


def test_only_the_trials_that_were_given_the_parameter_lose_their_scores():
    search = Scripted([Param(name, "float", 0.01, 0.001, 1.0) for name in ("lr", "dropout")])
    for number, given in enumerate(2 * GIVEN):
        values = {"lr": "used"} | ({"dropout": "unused"} if number > 2 else {})
        trial = search.start({"lr": given}, [given])
        search.end(trial, "finished", given, observed=asdict(Observed(True, True, values=values)))
    assert [trial.id for trial in arrival.problem(search.record, trial).trials] == [3, 4, 5]
