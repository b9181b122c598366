"""Each tuned value is seen to act, or gets controls. One with no effect leaves the search."""

import json
from dataclasses import asdict

import pytest
import yaml
from reporting.searches import Scripted

from autoft.core import events
from autoft.core.observed import Observed
from autoft.core.space import Param
from autoft.search.effects import UNCHANGED, early_effects, effects

HEAD = """\
import argparse, random
from pathlib import Path
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--other", type=float, required=True)
parser.add_argument("--way", default="plain")
a = parser.parse_args()
print(a)
"""
LOOP = """\
weight = random.random()
for epoch in range(1, 5):
    weight += {change}
    print(f"epoch {{epoch}} val_acc {{weight:.2f}}")
Path("model.bin").write_text(repr(weight))
"""
LR = {"name": "lr", "type": "float", "init_value": 0.1, "min": 0.05, "max": 0.9}
OTHER = {"name": "other", "type": "float", "init_value": 0.5, "min": 0.1, "max": 0.9}
WAY = {"name": "way", "type": "choice", "values": ["plain", "special"]}


def search(project, script, *params, trials=6, **how):
    project.whole_script(script, json.dumps({"param_list": params}))
    words = ["--evaluator=fulltrail", "--tuning_strategy=random", f"--n_trials={trials}"]
    shown = project.run("--metric=val_acc", "--seed=1", *words, **how).stdout
    return shown, yaml.safe_load((project.out / "best_params.yaml").read_text())


def test_an_unseeded_script_goes_on_without_a_value_that_is_only_printed(project):
    shown, best = search(project, HEAD + LOOP.format(change="a.lr"), LR, OTHER)
    assert list(best) == ["lr"] and shown.count("other has no effect") == 2
    assert [row["state"] for row in project.rows()] == ["finished"] * 6
    assert "other" not in project.events("proposed")[-1]["params"]
    assert "--other=0.5" in shown.splitlines()[-1]  # the script requires it
    offsets = {round(float(r["score"]) - 4 * float(r["lr"]), 1) for r in project.rows()}
    assert len(offsets) > 1  # each trial has random numbers of its own

    controls = len(project.events("controlled"))
    project.autoft("resume", "out", "--n_trials=8")
    assert len(project.events("controlled")) == controls and len(project.rows()) == 8
    status = json.loads(project.autoft("status", "out", "--json").stdout)
    assert list(status["no_effect"]) == ["other"]

    project.write("train.py", HEAD + LOOP.format(change="a.lr + 9 * a.other"))
    project.autoft("resume", "out", "--n_trials=10", "--new_code")
    assert "other" in yaml.safe_load((project.out / "best_params.yaml").read_text())


@pytest.mark.parametrize(
    "change",
    [
        "a.lr + a.other * 1e-9",
        "a.lr + a.other * (epoch == 4)",
        "a.lr + min(a.other, 0.11)",
        "a.lr + a.other * (a.lr != 0.1)",
        "a.lr + a.other * (a.way == 'special')",
    ],
    ids=["small", "late", "at one end", "not at the start's rate", "in one mode"],
)
def test_a_value_that_acts_at_all_stays(project, change):
    modes = [WAY] * ("way" in change)
    shown, best = search(project, HEAD + LOOP.format(change=change), LR, OTHER, *modes, trials=4)
    assert "other" in best and "has no effect" not in shown


def test_a_value_that_acts_on_a_constraint_alone_stays(project):
    script = HEAD + LOOP.format(change="a.lr") + "print('latency', a.other)"
    project.whole_script(script, json.dumps({"param_list": [LR, OTHER]}))
    shown = project.run("--metric=val_acc", "--n_trials=3", "--constraint=latency<=1").stdout
    assert "has no effect" not in shown


TORCH = """\
import torch
net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout({used}), torch.nn.Linear(8, 1))
net[0].never_called = torch.nn.Dropout(a.other)
optimizer = torch.optim.SGD(net.parameters(), lr=a.lr / {scale})
for epoch in range(1, 4):
    optimizer.zero_grad()
    net(torch.randn(16, 4)).pow(2).mean().backward()
    optimizer.step()
    print("epoch", epoch, "val_acc", round(-net(torch.ones(1, 4)).abs().item(), 1))
"""


def test_values_that_are_seen_where_they_act_need_no_control(quick_imports, project):
    search(project, HEAD + TORCH.format(used="a.other", scale=1), LR, OTHER, trials=2)
    assert not project.events("controlled")


def test_a_layer_that_never_runs_has_no_effect_and_init_leaves_it_out(quick_imports, project):
    script = (HEAD + TORCH.format(used=0.25, scale=7)).replace("other", "dropout")
    project.write("train.py", script.replace("required=True", "default=0.1"))
    assert "Left out" in project.autoft("init", "train.py").stdout
    drafted = yaml.safe_load((project.path / "params.yaml").read_text())["param_list"]
    assert "dropout" not in [entry["name"] for entry in drafted] and drafted[0]["name"] == "lr"


def test_init_runs_its_controls_where_it_has_guessed_the_wrong_metric(quick_imports, project):
    script = (HEAD + TORCH.format(used=0.25, scale=7)).replace("other", "dropout")
    script = script.replace('"val_acc"', '"val_" + "auc"') + "if 0: print('val_acc', 0)\n"
    project.write("train.py", script.replace("required=True", "default=0.1"))
    said = project.autoft("init", "train.py").stdout
    assert "of the training: dropout." in said and "tunes lr for the best val_auc" in said


def scripted(**seen):
    search = Scripted([Param("lr", "float", 0.01, 0.001, 1.0)])
    for given in (0.01, 0.1, 0.03):
        fields = {name: each(given) for name, each in seen.items()}
        observed = Observed(**{"marks": {"weights": [1, 2], "end": [3]}} | fields)
        search.end(search.start({"lr": given}, [0]), "finished", given, observed=asdict(observed))
    return search.record


@pytest.mark.parametrize(("setting", "is_doubted"), [("lr", False), ("betas", True)])
def test_init_trusts_a_single_match_only_at_a_place_of_that_name(setting, is_doubted):
    record = scripted(
        in_use=lambda given: {f"the optimizer's {setting}": [given]},
        marks=lambda _: {"settings": [1], "weights": [2]},
    )
    assert ("lr" in early_effects(record)) == is_doubted


def test_init_compares_weights_and_not_the_scores_of_a_guessed_metric():
    marks = {"settings": [1], "weights": [2]}
    record = scripted(marks=lambda _: marks | {"scores": [3]})
    record.apply(events.Controlled("lr", 1.0, 0, marks | {"scores": [4]}, 1.0))
    assert early_effects(record)["lr"].state == "unknown"


def test_a_rate_that_the_library_sets_itself_needs_no_control():
    effect = effects(scripted(optimizer=lambda _: {"lr": {"1": [0.007]}}))["lr"]
    assert effect.state == "none" and "uses lr 0.007" in effect.why
    warmed_up = scripted(optimizer=lambda given: {"lr": {"1": [1e-6], "8": [given / 4]}})
    assert effects(warmed_up)["lr"].control


@pytest.mark.parametrize(("again", "state"), [([1, 2], "acts"), ([1, 8], "unknown")])
def test_on_a_gpu_a_difference_counts_only_if_the_trial_can_be_repeated(again, state):
    record = scripted(on_gpu=lambda _: True)
    record.apply(events.Controlled("lr", 1.0, 0, {"weights": [9]}, 1.0))
    control = effects(record)["lr"].control
    assert (control.name, control.like) == (UNCHANGED, {"weights": [1, 2]})
    record.apply(events.Controlled(UNCHANGED, None, 0, {"weights": again}, 1.0))
    assert effects(record)["lr"].state == state
