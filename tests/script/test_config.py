"""--config_file: each trial's copy, in the original's place."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from autoft.core.errors import InputError
from autoft.script import write_best_config
from autoft.script.config import edited

READER = """
    import yaml
    vars(args).update(yaml.safe_load(open(args.config, encoding="utf-8")))
    """
DATA = {"optim": {"lr": 0.1, "name": "sgd"}, "sizes": [1, 2], "epochs": 9, "output_dir": "runs"}


@pytest.mark.parametrize("args", [[], ["--config", "./{}"], ["--config={}"]])
@pytest.mark.parametrize("name", ["c.yaml", "c.json"])
def test_a_copy_with_the_trials_values(bench, name, args):
    bench.argparse("'--config'", "'--dropout', type=float", body=READER)
    text = json.dumps(DATA, indent="\t") if name == "c.json" else yaml.dump(DATA)
    Path(name).write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    params = {"optim.lr": 1e-5, "name": "no: é", "sizes.1": 5, "dropout": 0.5}
    args = [word.format(name) for word in args]
    recipe = bench.detect(params, *args, fixed={"epochs": "2"}, config_file=name)
    Path(name).unlink()  # the search has its own record of it
    wanted = {"optim": {"lr": 1e-5, "name": "no: é"}, "sizes": [1, 5], "epochs": 2, "dropout": 0.5}
    seen = bench.run(recipe, params)
    assert seen == {**wanted, "config": name, "output_dir": str(bench.model)}
    write_best_config(recipe, params, bench.out)
    best = f"out put/best_config{Path(name).suffix}"
    seen = bench.call(recipe.retrain(params, "out put"))
    assert seen == {**wanted, "config": best, "output_dir": f"{bench.out}_retrained"}
    if name == "c.json":
        assert json.loads(Path(best).read_text())["optim"] == wanted["optim"]


def test_a_config_that_names_its_neighbour_is_retrained_beside_it(bench):
    base = "args.base = open(os.path.dirname(args.config) + '/' + args.base).read()"
    bench.argparse("'--config'", body=f"{READER}import os; {base}")
    bench.write("configs/base.yaml", "size: 3")
    bench.write("configs/c.yaml", "base: base.yaml\nlr: 1")
    recipe = bench.detect({"lr": 2}, config_file="configs/c.yaml")
    bench.out.mkdir()
    write_best_config(recipe, {"lr": 2}, bench.out)
    subprocess.run(*recipe.before_retrain("out put"), check=True)
    seen = bench.call(recipe.retrain({"lr": 2}, "out put"))
    assert (seen["lr"], seen["base"]) == (2, "size: 3")


def test_other_values_keep_their_spelling():
    text = "a: 1e-5\nb: no\nc: '010'\nd: !custom {x: 1}\ne: ${a}\nlr: 1\n"
    assert edited("c.yaml", text, {"lr": 2e-7}) == text.replace("lr: 1", "lr: 2.0e-07")


def test_aliases_follow_their_anchor_and_not_the_reverse():
    text = "lr: &lr 1\ncopy: *lr\nbase: &base {x: 1, y: 1}\nsame: *base\nmerged: {<<: *base}"
    seen = yaml.safe_load(edited("c.yaml", text, {"lr": 2, "same.x": 3, "merged.y": 4}))
    assert seen == {
        "lr": 2,
        "copy": 2,
        "base": {"x": 1, "y": 1},
        "same": {"x": 3, "y": 1},
        "merged": {"x": 1, "y": 4},
    }


@pytest.mark.parametrize(
    ("text", "name", "args", "message"),
    [
        ("optim: {lr: 1}", "optim.rl", ["c.yaml"], "no key 'optim.rl'; did you mean 'optim.lr'"),
        ("a: {lr: 1}\nb: {lr: 1}", "lr", ["c.yaml"], "could be any of a.lr, b.lr"),
        ("lr: 1", "lr", [], "the command does not name c.yaml"),
        ("lr: 1\n b: [", "lr", ["c.yaml"], "c.yaml:2: "),
        ("a: &a [*a]", "lr", ["c.yaml"], "c.yaml:1: "),
        ("", "lr", ["c.yaml"], "expected keys and values"),
    ],
)
def test_bad_input(bench, text, name, args, message):
    bench.write("train.py", "")
    bench.write("c.yaml", text)
    with pytest.raises(InputError, match=message):
        bench.detect({name: 1}, *args, config_file="c.yaml")
