"""Habits of public scripts, which must run as they are."""

import json
import os
import sys
import time

import pytest

from autoft.core.errors import InputError
from autoft.processes import environment
from autoft.processes.nvml import Card, Driver
from autoft.processes.tree import run_briefly
from autoft.script.reading import read_script
from autoft.script.usual import suggest_params
from autoft.storage import selection

LR = {"lr": 0.5}
PARSER = "import argparse, json, sys\np = argparse.ArgumentParser()\n"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal or a shell")


def drafted(script="train.py", *args):
    suggestions = suggest_params(read_script(script, list(args)))
    return {one.entry["name"]: one.entry["init_value"] for one in suggestions if one.is_tuned}


@posix
@pytest.mark.parametrize(
    "width",
    [
        "os.popen('stty size').read().split()[1]",
        "subprocess.check_output(['tput', 'cols'])",
        "os.get_terminal_size().columns",
        "struct.unpack('hh', fcntl.ioctl(0, termios.TIOCGWINSZ, b'1234'))[1]",
    ],
)
def test_the_terminal_has_a_size(bench, monkeypatch, width):
    monkeypatch.delenv("TERM", raising=False)
    imports = "import fcntl, os, struct, subprocess, termios"
    bench.write("train.py", f"{imports}\nlr = 1\nprint(lr and int({width}))")
    assert bench.seen(LR) >= 80


@posix
def test_nobody_types_at_the_terminal(bench):
    bench.write(
        "train.py",
        """
        import json, os, select, subprocess, sys
        lr = 1
        assert not any(os.read(0, 9) for _ in range(20000))
        assert select.select([0], [], [], 5)[0] and not subprocess.check_output("cat")
        asks = sys.stdin.isatty() or os.isatty(0) or sys.stdout.isatty()
        print(json.dumps([lr, sys.stdin.read(), asks]))
        """,
    )
    assert bench.seen(LR) == [0.5, "", False]


@posix
def test_the_terminal_costs_nothing_while_nobody_reads(bench):
    before, began = os.times(), time.monotonic()
    run_briefly(["sleep", "1"], cwd=".", env=os.environ, seconds=30)
    assert sum(os.times()[2:4]) - sum(before[2:4]) < 0.5 * (time.monotonic() - began)


@pytest.mark.parametrize(
    "load",
    [
        "net = import_module('nets.' + a.net)",
        "name = a.net\nnet = import_module(f'nets.{name}')",
        "net = import_module('.%s' % a.net, package='nets')",
        "net = __import__('nets.{}'.format(a.net), fromlist=['x'])",
        "def load(which):\n    return import_module('nets.' + which)\nnet = load(a.net)",
    ],
)
@pytest.mark.parametrize(("args", "file"), [([], "small"), (["--net", "large"], "large")])
def test_a_module_that_is_imported_by_name(bench, load, args, file):
    for name in ("small", "large"):
        bench.write(f"nets/{name}.py", "class Config:\n    lr = 0.01")
    head = "from importlib import import_module\np.add_argument('--net', default='small')"
    bench.write("train.py", f"{PARSER}{head}\na = p.parse_args()\n{load}\nprint(net.Config.lr)")
    recipe = bench.detect(LR, *args)
    assert recipe.patched_files == [os.path.join("nets", f"{file}.py")]
    assert bench.run(recipe, LR) == 0.5


@pytest.mark.parametrize(
    ("file", "path"),
    [
        ("c.json", "'c.json'"),
        ("conf/c.json", "os.path.join('conf', 'c.json')"),
        ("src/c.json", "pathlib.Path(__file__).parent / 'c.json'"),
    ],
)
def test_a_config_file_needs_no_option(bench, file, path):
    bench.write(file, '{"optim": {"lr": 0.1}}')
    body = f"LR = json.load(open({path}))['optim']['lr']\nprint(LR)"
    bench.write("src/train.py", f"import json, os, pathlib\n{body}")
    for name in ("optim.lr", "lr"):
        recipe = bench.detect({name: 0.5}, script="src/train.py")
        assert recipe.config_file == os.path.normpath(file)
        assert bench.run(recipe, {name: 0.5}) == 0.5


@pytest.mark.parametrize(
    ("body", "args", "own"),
    [
        ("lr = float(sys.argv[1]) if len(sys.argv) > 1 else 0.1", [], 0.1),
        ("lr = 0.1 if len(sys.argv) < 2 else float(sys.argv[1])", ["0.2"], 0.2),
        ("data, lr = sys.argv[1], float(sys.argv[2])", ["data", "0.2"], 0.2),
        ("words = sys.argv[1:]\nlr = float(words[0])", ["0.2"], 0.2),
        ("lr = 0.1\nif len(sys.argv) > 1:\n    lr = float(sys.argv[1])", [], 0.1),
        ("lr = 0.1\nif len(sys.argv) > 1:\n    lr = float(sys.argv[1])", ["0.2"], 0.2),
    ],
)
def test_a_value_by_its_position(bench, body, args, own):
    bench.write("tracker.py", f"{PARSER}def main():\n    p.parse_args()")
    imports = "import json, sys" + (", tracker" if "words" not in body else "")
    bench.write("train.py", f"{imports}\n{body}\nprint(json.dumps([lr, sys.argv[1:]]))")
    assert bench.seen(LR, *args) == [0.5, args]
    assert drafted("train.py", *args) == {"lr": own}


def test_init_drafts_positions_where_no_name_is_usual(bench):
    bench.write(
        "train.py", "from sys import argv\na = float(argv[1]) if argv[1:] else 0.5\nprint(a)"
    )
    assert drafted() == {"a": 0.5}


@posix
@pytest.mark.parametrize(
    "line",
    [
        'PYTHONPATH=. {} tools/train.py "$@"',
        'export PYTHONPATH="$PWD"\ncd tools\n{} train.py "$@"',
        'PYTHONPATH= {} -m tools.train "$@"',
    ],
)
@pytest.mark.parametrize("takes_it", [False, True])
def test_behind_a_wrapper_that_sets_pythonpath(bench, line, takes_it):
    bench.write("run.sh", line.format(sys.executable))
    option = "p.add_argument('--checkpoint_dir')" if takes_it else "checkpoint_dir = 'runs'"
    shows = "print(json.dumps([len(sys.argv), '_autoft_runtime' in sys.modules]))"
    bench.write(
        "tools/train.py", f"{PARSER}p.add_argument('--lr')\n{option}\np.parse_args()\n{shows}"
    )
    assert bench.seen(LR, script="sh run.sh") == [2 + takes_it, True]


def test_a_parser_that_autoft_cannot_read_gets_no_folder_flag(bench):
    body = "print(json.dumps(getopt.getopt(sys.argv[1:], '', ['lr='])[0]))"
    bench.write("train.py", f"import getopt, json, sys\n{body}")
    assert bench.seen(LR) == [["--lr", "0.5"]]


def test_a_model_that_is_logged_to_mlflow(bench):
    bench.write("mlflow/__init__.py", "")
    bench.write(
        "mlflow/tracking/client.py",
        """
        class MlflowClient:
            def log_metric(self): pass
            def log_batch(self): pass
            def log_artifacts(self, run_id, local_dir, artifact_path=None): pass
        """,
    )
    bench.write(
        "train.py",
        """
        import pathlib, tempfile
        from mlflow.tracking.client import MlflowClient
        lr = 1
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "data").mkdir()
            pathlib.Path(folder, "data/model.pth").write_text(str(lr))
            pathlib.Path(folder, "MLmodel").write_text("flavors")
            MlflowClient().log_artifacts("run", folder, "net")
        print(1)
        """,
    )
    recipe = bench.detect(LR)
    bench.run(recipe, LR)
    weights = os.path.join("data", "model.pth")
    kept = os.path.join(bench.work.cwd, "mlflow_models", "net")
    scored, other = os.path.join(kept, weights), os.path.join(kept, "MLmodel")
    model = bench.collect(recipe, checkpoint=[scored], other_checkpoints=[other])
    assert bench.files(model) == {"MLmodel": "flavors", weights: "0.5"}
    assert selection.left_out(model, bench.trial_dir) == {}


@pytest.mark.parametrize(
    ("visible", "wanted", "seen"),
    [
        (None, None, "GPU-b"),
        ("2,1", None, "GPU-c"),
        ("0", None, ""),
        ("", None, ""),
        (None, ["2"], "GPU-c"),
        ("2,1", ["1"], "GPU-b"),
    ],
)
def test_the_probe_sees_one_free_gpu(bench, monkeypatch, visible, wanted, seen):
    cards = [Card("GPU-a", busy=True), Card("GPU-b"), Card("GPU-c")]
    monkeypatch.setattr(environment, "ask_driver", lambda: Driver(cards))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    bench.argparse("'--gpus', default=os.environ['CUDA_VISIBLE_DEVICES']")
    assert read_script("train.py", [], gpus=wanted).flags[0].default == seen


def test_init_drafts_the_rate_of_each_part(bench):
    code = """import torch
class CFG:
    encoder_lr = 2e-5
    decoder_lr = 1e-3
    min_lr = 1e-6
def groups(encoder_lr, decoder_lr):
    return [{"lr": encoder_lr}, {"lr": decoder_lr}, CFG.min_lr]
both = groups(encoder_lr=CFG.encoder_lr, decoder_lr=CFG.decoder_lr)
torch.optim.AdamW(both, lr=CFG.encoder_lr, weight_decay=-1)"""
    bench.write("n.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": code}]}))
    assert drafted("n.ipynb") == {"encoder_lr": 2e-5, "decoder_lr": 1e-3}


def test_a_name_that_two_files_have_is_refused(bench):
    for name in "ab":
        bench.write(f"{name}.json", '{"lr": 0.1}')
    bench.argparse("'--n'", body="open('a.json'), open('b.json')")
    with pytest.raises(InputError, match="add --config_file"):
        bench.detect(LR)
