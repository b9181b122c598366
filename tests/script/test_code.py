"""Values that are written in the code reach a trial, and the winner's patch."""

import subprocess
import sys
from pathlib import Path

import pytest

from autoft.core.errors import InputError
from autoft.script import write_best_config

SHOW = "\nimport json\nprint(json.dumps(seen))\n"
CALL = "def make(*args, **named): return [*args, *named.values()]\n"


def retrained(bench, recipe, params):
    """What the script sees when the user follows the summary."""
    write_best_config(recipe, params, bench.out)
    for command in recipe.before_retrain("out put"):
        subprocess.run(command, check=True, capture_output=True)
    return bench.call(recipe.retrain(params, "out put"))


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("LR", "LR = 0.1\nseen = LR"),
        ("lr", "LR: float = 1 / 10\nseen = LR"),
        ("lr", "n, lr = 'é', -0.1\nseen = lr"),
        ("lr", "def main():\n    lr = 0.1\n    return lr\nseen = main()"),
        ("lr", "lr = 0.3\nlr = 0.1\nseen = lr"),
        ("lr", CALL + "seen = make(lr=0.1)[0]"),
        ("lr", CALL + "LR = 0.3\nseen = make(lr=0.1)[0]"),
        ("lr", CALL + "RATE = 0.1\nmake(lr=RATE)\nseen = RATE"),
        ("lr", "def train(n, lr=0.1): return lr\nseen = train(1)"),
        ("lr", "def train(n, lr=0.3): return lr\nseen = train(1, 0.1)"),
        ("lr", "def train(lr=0.3): return lr\nRATE = 0.1\nseen = train(RATE)"),
        ("lr", "def unused():\n    lr = 0.3\nlr = 0.1\nseen = lr"),
        ("lr", "import sys\n[] = sys.argv[1:]\nc = {'lr': 0.1}\nseen = c['lr']"),
        ("LR", "BASE = 0.3\nLR = BASE * 2\nseen = LR"),
        ("b.lr", "c = {'a': {'lr': 0.3}, 'b': dict(lr=0.1)}\nseen = c['b']['lr']"),
        ("lr", "c = {}\nc['lr'] = 0.1\nseen = c['lr']"),
        ("CFG.lr", "class CFG:\n    lr = 0.1\nseen = CFG.lr"),
        ("lr", "class C:\n    def __init__(self): self.lr = 0.1\nseen = C().lr"),
        (
            "lr",
            "from dataclasses import *\n@dataclass\nclass C:\n    lr: float = field(default=0.1)\n"
            "seen = C().lr",
        ),
        (
            "lr",
            "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr', default=0.1)\n"
            "seen = p.parse_args(args=[]).lr",
        ),
        ("lr@2", "a = dict(lr=0.3); a\nb = dict(lr=0.1)\nseen = a['lr'] + b['lr'] - 0.3"),
        ("lr@all", "a = dict(lr=0.3)\nb = dict(lr=0.1)\nseen = (a['lr'] + b['lr']) / 2"),
    ],
)
def test_each_kind_of_place(bench, name, code):
    bench.write("train.py", code + SHOW)
    assert bench.seen({name: 0.5}) == pytest.approx(0.5)
    assert Path("train.py").read_text() == code + SHOW


@pytest.mark.parametrize(
    ("head", "encoding", "end"),
    [("", "utf-8", "\n"), ("", "utf-8-sig", "\r\n"), ("# coding: cp1252\n", "cp1252", "\r\n")],
)
def test_the_patch_gives_what_the_trial_had(bench, head, encoding, end):
    script = "a = 'éé'; LR = 1e-3  # rate\nfrom my_lib.config import *\nseen = [LR, BETAS, NAME, a]"
    Path("train.py").write_bytes((head + script + SHOW).replace("\n", end).encode(encoding))
    bench.write("my_lib/config.py", "BETAS = (0.9,\n    0.99)\nNAME = 'adam'\nEPOCHS = 9")
    params = {"LR": 1 / 3, "BETAS": [0.5, 0.6], "NAME": 'it\'s "ü"\n'}
    recipe = bench.detect(params)
    assert "NAME is set at my_lib/config.py:3 (NAME = 'adam')" in recipe.notes
    assert bench.run(recipe, params) == [*params.values(), "éé"] == retrained(bench, recipe, params)
    assert Path("my_lib/config.py").read_text().startswith("BETAS = (0.5, 0.6)\n")


def test_fixed_values_and_seeds(bench):
    code = (
        "import random\nrandom.seed(1)\nlr, EPOCHS = 0.1, 9\nseen = [lr, EPOCHS, random.random()]"
    )
    bench.write("train.py", code + SHOW)
    recipe = bench.detect({"lr": 0.5}, fixed={"epochs": "2"})
    assert bench.run(recipe, {"lr": 0.5}) == [0.5, 2, 0.13436424411240122]
    assert bench.run(recipe, {"lr": 0.5}, seed=2) == [0.5, 2, 0.9560342718892494]


def test_a_flag_comes_first_and_the_code_fills_in(bench):
    bench.argparse("'--lr', type=float", body="lr = 3; DECAY = 0.1; args.more = [lr, DECAY]")
    assert bench.seen({"lr": 0.5, "decay": 0.2}) == {"lr": 0.5, "more": [3, 0.2]}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"lr": 1}, r"2 places.*lr@all.*\n  Adam.lr  \(train.py:3: lr = 0.1\)\n  SGD.lr  \(train"),
        ({"wd": 1}, "wd is computed at train.py:8.*via: code"),
        ({"lr@9": 1}, "fits no line"),
        ({"learning_rate": 1}, "sets no value named 'learning_rate'.*did you mean 'lr'"),
        ({"UNUSED": 1}, "sets no value named 'UNUSED'"),
        ({"Adam.lr": 1, "lr@all": 2}, "are the same option"),
        ({"depth": 1}, "both at train.py:5 and in c.yaml.*--config_file c.yaml"),
    ],
)
def test_a_name_that_fits_no_single_place(bench, params, message):
    lines = ["import torch", "UNUSED = 1", "Adam(lr=0.1)", "SGD(lr=0.2)", "c = {'depth': 2}"]
    bench.write(
        "train.py",
        "\n".join([*lines, "c.update(load('c.yaml'))", "m.eval().backward()", "wd = f(); g(wd)"]),
    )
    bench.write("c.yaml", "depth: 3")
    with pytest.raises(InputError, match=message):
        bench.detect(params)


LIBRARY = """
    import dataclasses
    @dataclasses.dataclass
    class TrainingArguments:
        output_dir: str = ""
        weight_decay: float = 0.0
        warmup_steps: float = 0
    """


@pytest.mark.parametrize("given", ["", "'out'", "'out',  # a, b\n", "output_dir='out'", "**{}"])
def test_a_setting_that_the_script_leaves_to_its_library(bench, given):
    bench.write("transformers.py", LIBRARY)
    bench.write("peft.py", "class LoraConfig:\n    def __init__(self, r=8): self.r = r")
    code = f"import peft, transformers as t\na = t.TrainingArguments({given})\n"
    bench.write(
        "train.py", code + "seen = [a.weight_decay, a.warmup_steps, peft.LoraConfig().r]" + SHOW
    )
    params = {"weight_decay": 0.5, "warmup_ratio": 0.1, "lora_r": 4}
    recipe = bench.detect(params)
    assert "weight_decay is set at train.py:2 (added to TrainingArguments)" in recipe.notes
    assert bench.run(recipe, params) == [0.5, 0.1, 4] == retrained(bench, recipe, params)


def test_the_settings_are_those_of_the_installed_trainer(bench):
    imports = "from transformers import Trainer, TrainingArguments\n"
    bench.write("train.py", imports + "Trainer(args=TrainingArguments()).train()")
    with pytest.raises(InputError, match=r":4: .*did you mean 'max_grad_norm'"):
        bench.detect({"weight_decay": 0.1, "warmup_ratio": 0.1, "max_grad_nrom": 1})


def test_an_optimizer_that_keras_takes_by_name(bench):
    bench.write(
        "keras.py", "class optimizers: Adam = dict\ndef compile(optimizer): return optimizer"
    )
    bench.write("train.py", "import keras\nseen = keras.compile(optimizer='adam')" + SHOW)
    assert bench.seen({"learning_rate": 0.5}) == {"learning_rate": 0.5}


def test_a_config_file_that_the_script_opens_by_name(bench):
    bench.write("train.py", "import yaml\nseen = yaml.safe_load(open('c.yaml'))" + SHOW)
    bench.write("c.yaml", "lr: 1\nn: 2\n")
    recipe = bench.detect({"lr": 0.5}, config_file="c.yaml")
    assert bench.run(recipe, {"lr": 0.5}) == {"lr": 0.5, "n": 2}
    assert Path("c.yaml").read_text() == "lr: 1\nn: 2\n"
    assert retrained(bench, recipe, {"lr": 0.5}) == {"lr": 0.5, "n": 2}


def test_a_shell_wrapper(bench):
    bench.write("train.py", "import os, sys\nDEPTH = 2\nseen = [*sys.argv[1:], DEPTH]" + SHOW)
    bench.write("run.sh", f'LR="0.1"  # $OLD\nWD=${{WD:-0}}\n"{sys.executable}" train.py $LR $WD\n')
    params = {"LR": 0.5, "WD": 0.25, "DEPTH": 3}
    recipe = bench.detect(params, script="sh run.sh")
    assert bench.run(recipe, params) == ["0.5", "0.25", 3] == retrained(bench, recipe, params)
    with pytest.raises(InputError, match=r"run\.sh sets LR itself"):
        bench.detect({"LR": {"type": "choice", "values": [1], "via": "env"}}, script="sh run.sh")


def test_a_wrapper_that_passes_no_arguments_on(bench):
    bench.argparse("'--lr', type=float", "'--decay', default=0.1", "'-n', '--count', default=1")
    bench.write("run.sh", f'"{sys.executable}" train.py \\\n  --lr 0.1 -n 2\n')
    with pytest.raises(InputError, match=r"lr would not reach the training.*or write `via: code`"):
        bench.detect({"lr": 0.5}, script="sh run.sh")
    in_code = {"type": "choice", "values": [0.5], "via": "code"}
    recipe = bench.detect({"lr": in_code, "decay": in_code}, script="sh run.sh")
    assert bench.run(recipe, {"lr": 0.5, "decay": 0.2}) == {"lr": 0.5, "decay": 0.2, "count": "2"}
    with pytest.raises(InputError, match="sets no value named 'count'"):
        bench.detect({"count": in_code}, script="sh run.sh")


def test_a_config_module_that_the_script_loads_by_name(bench):
    bench.write("train.py", "import runpy\nseen = runpy.run_path('conf/a.py')['lr']" + SHOW)
    bench.write("conf/a.py", "lr = 0.1")
    assert bench.seen({"lr": 0.5}) == 0.5


def test_the_patch_changes_no_more_than_it_must(bench):
    bench.write("transformers.py", LIBRARY)
    code = "import transformers\ntransformers.TrainingArguments(\n    warmup_steps=1e-1,\n)\n"
    bench.write("train.py", f"{code}print(1)")
    params = {"warmup_steps": 0.1, "weight_decay": 0.5}
    bench.out.mkdir()
    retrained(bench, bench.detect(params), params)
    wanted = code.replace("(\n", "(\n    weight_decay=0.5,\n")
    assert Path("train.py").read_text() == f"{wanted}print(1)"


def test_from_init_to_confirm_with_a_script_in_another_folder(project):
    script = project.write(
        "code/train.py",
        """
        import random
        SEED = 0
        BATCH_SIZE = 8
        random.seed(SEED)
        print("val_acc", BATCH_SIZE / 100 + random.random() / 1000)
        open("model.bin", "w").write(str(BATCH_SIZE))
        """,
    )
    home = project.path / "home"
    home.mkdir()
    project.autoft("init", script, cwd=home)
    done = project.autoft("run", script, "--output_dir", "out", cwd=home)
    assert "BATCH_SIZE is set at ../code/train.py:4" in done.stdout
    assert (home / "out/best_model/model.bin").read_text() == "16"
    project.autoft("confirm", "out", "--seeds", "2", cwd=home)
    assert project.events("confirmed", home / "out")[0]["verdict"] != "seed ignored"
    assert "BATCH_SIZE = 8" in script.read_text()
    subprocess.run(done.stdout.splitlines()[-1], shell=True, cwd=home, check=True)
    assert (home / "model.bin").read_text() == "16"


def test_a_library_on_pythonpath_is_not_the_users_code(bench, monkeypatch):
    bench.write("../libraries/solver.py", "lr = 0.5")
    bench.write("../libraries/solver-1.0.dist-info/RECORD", "")
    monkeypatch.setenv("PYTHONPATH", str(bench.folder.parent / "libraries"))
    bench.write("train.py", "import solver\nlr = 0.1\nprint([lr, solver.lr])")
    assert bench.seen({"lr": 0.2}) == [0.2, 0.5]
