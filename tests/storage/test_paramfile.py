import json
import math

import pytest

from autoft.core.errors import InputError
from autoft.storage.paramfile import read_params

CLEAN = """\
metric: val_acc
param_list:
- {name: lr, type: float, init_value: 0.00002, greater_than: 0.00001, lower_than: 0.1}
- {name: plan, type: choice, init_value: "no", values: ["no", steps]}
- {name: bias, type: bool, init_value: true}
"""
TYPED = """\

Metric : val_acc
param-list:

- name : lr
  Type : Float
  init_value : 2e-5
  greater_than : 1E-5
  lower_than : .1   # at most
- {name: plan, type: CHOICE, init_value: no, values: [no, steps]}
- {name: bias, type: bool, init_value: Yes}
"""
LR = "name: lr, type: float, greater_than: 1, lower_than: 9"


def read(tmp_path, content, name="params.yaml"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    file = read_params(path)
    return file.space, file.options


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_file_as_people_type_it(tmp_path, encoding, end):
    space, options = read(tmp_path, TYPED.replace("\n", end).encode(encoding))
    assert (space, options) == read(tmp_path, CLEAN)
    assert space.initial == {"lr": 2e-5, "plan": "no", "bias": True}


def test_json_with_tabs(tmp_path):
    data = {"param_list": [{"name": "w", "type": "choice", "values": [1e-5, None, [8, 8], "é"]}]}
    space, _ = read(tmp_path, json.dumps(data, indent="\t"), "params.json")
    assert space.params[0].values == [1e-5, None, [8, 8], "é"]


def test_anchors_and_merges(tmp_path):
    space, _ = read(tmp_path, f"param_list:\n- &a {{{LR}}}\n- {{<<: *a, name: head_lr}}")
    assert [(p.name, p.high) for p in space.params] == [("lr", 9), ("head_lr", 9)]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("{name: a, type: float, greater_then: 0}", "did you mean 'greater_than'"),
        ("{name: a, type: flaot}", "did you mean 'float'"),
        (f"{{{LR}}}", "duplicate name"),
        ("{name: a, name: b, type: flag}", "'name' is given twice"),
        ("{name: a, type: int, greater_than: 9, lower_than: 1}", "swapped"),
        ("{name: a, type: int, greater_than: 1}", "max is missing"),
        ("{name: a, type: int, greater_than: 1.5, lower_than: 4}", "whole number"),
        (
            "{name: a, type: int, greater_than: 1, lower_than: 4, init_value: 5}",
            "outside the bounds",
        ),
        ("{name: a, type: int, greater_than: 1, lower_than: 4, step: 0}", "step"),
        ("{name: a, type: float, min: -1, max: 1, scale: log}", "from 0 or above"),
        ("{name: a, type: float, min: 0, greater_than: 0, max: 1}", "give one of them"),
        ("{name: a, type: flag, via: post}", "via must be one of"),
        ("{name: a, formula: 2 * lrr}", "did you mean 'lr'"),
        ("{name: a, formula: 2 *}", "not arithmetic"),
        ("{name: a, formula: a + lr}", "cycle"),
        ("{name: a, formula: lr, min: 1}", "does not apply to a formula"),
        ("{name: a, formula: 1 / (lr - 1)}", "no value for {'lr': 1.0}: .*division by zero"),
        ("{name: a, formula: 9 ** 9 ** 9 ** 9}", "no value"),
        ("{name: a, formula: \"open('x', 'w')\"}", "may use only numbers"),
        ("{name: a, formula: \"'x' * 9\"}", "may use only numbers"),
        ("{name: a, type: float, greater_than: 0, lower_than: .inf}", "finite"),
        ("{name: a, type: choice, values: [sgd], init_value: sdg}", "did you mean 'sgd'"),
        ("{name: a, type: choice, values: [1, 1.0]}", "twice"),
        ("{name: a, type: choice, values: []}", "must be a list"),
        ("{name: a, type: flag, values: [1]}", "does not apply"),
        ("{name: a, type: flag, when: {a: true}}", "cycle"),
        ("{name: a, type: flag, when: {lrr: 1}}", "did you mean 'lr'"),
        ("{name: a, type: flag, when: {lr: 1}}", "continuous"),
        ("{name: a b, type: flag}", "name must be"),
        ("just words", "expected keys and values"),
        ("{name: a", "expected"),
    ],
)
def test_bad_entries_name_file_line_and_cause(tmp_path, second, cause):
    with pytest.raises(InputError, match=rf"params\.yaml:[13]: .*{cause}") as caught:
        read(tmp_path, f"param_list:\n- {{{LR}}}\n- {second}")
    assert ":3:" in str(caught.value) or second == "just words"


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "expected 'param_list:'"),
        ("popsze: 3\n", ":1: unknown key 'popsze'; did you mean 'popsize'"),
        (CLEAN + "round: many\n", ":6: round must be"),
        ("param_list:\n\t- x\n", ":2: indent with spaces"),
        ("metric:\xa0a\nround: 2\n", "line 1 has a no-break space"),
        ("#" * 1_000_001, "1 MB"),
        (BOMB, "aliases"),
        (f"a: &a {'x' * 20_000}\nb: [{'*a,' * 60}]", "aliases"),
        ("a: &a [*a]", "contains itself"),
        (b"metric: a\n# caf\xe9\n", ":2: not text"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_files(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


SWEEP = """\
program: train.py
method: random
metric: {name: val/score, goal: minimize, target: 0.1}
early_terminate: {type: hyperband, min_iter: 3}
run_cap: 7
command:
- ${env}
- python
- ${program}
- --epochs
- 3
- ${args_no_hyphens}
parameters:
  lr: {distribution: log_uniform_values, min: 1e-5, max: 1e-4}
  old: {distribution: log_uniform, min: -2, max: 0}
  decay: {min: 0.0001, max: 0.1}
  layers: {min: 1, max: 4}
  batch: {distribution: q_log_uniform_values, q: 8, min: 30, max: 256}
  model:
    parameters:
      act: {values: [relu, gelu], init_value: gelu}
      depth: {value: 5}
"""


def test_a_wandb_sweep_file(tmp_path):
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    file = read_params(tmp_path / "sweep.yaml")
    assert [(p.name, p.type, p.low, p.high, p.log, p.step) for p in file.space.params[:5]] == [
        ("lr", "float", 1e-5, 1e-4, True, None),
        ("old", "float", math.exp(-2), 1, True, None),
        ("decay", "float", 1e-4, 0.1, False, None),
        ("layers", "int", 1, 4, False, 1),
        ("batch", "int", 32, 256, True, 8),
    ]
    assert [file.space.initial[name] for name in ("model.act", "model.depth")] == ["gelu", 5]
    options = dict(metric="val/score", mode="min", tuning_strategy="random", flag_style="k=v")
    options |= {"n_trials": 7, "more_metrics": [], "more_modes": []}
    assert (file.options, file.args) == (options, ["--epochs", "3"])
    assert "sweep.yaml:3: the metric's target is not used" in file.notes[0]
    assert "sweep.yaml:4: early_terminate is not used" in file.notes[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("parameters:\n  a: {distribution: beta, a: 1, b: 2}", ":2: a: the distribution beta"),
        ("parameters:\n  a: {min: 1}", ":2: a: max is missing"),
        ("parameters:\n  a: {valeus: [1]}", ":2: a: .*did you mean 'values'"),
        ("parameters:\n  a: {min: 2, max: 1}", ":2: a: .*swapped"),
        ("command: [a.py, '${args_json}']\nparameters: {a: {value: 1}}", ":1: .*args_json"),
    ],
)
def test_what_a_sweep_file_cannot_ask_for(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
