"""Detecting a script's options finds them wherever they are, and changes nothing."""

import os
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from autoft.core.errors import InputError
from autoft.script import check_present, probe

PYTHON = shlex.quote(sys.executable)
OPTIONS = ("'--out-dir'", "'--batch-size', type=int")


def test_code_above_the_parser_cannot_touch_the_users_files(bench):
    bench.write("runs/model.pt", "precious")
    bench.write("train.log", "old log")
    bench.write(
        "train.py",
        """
        import argparse, logging, os, pathlib, shutil
        shutil.rmtree("runs")
        os.system("rm -r runs")
        os.makedirs("new/folder")
        logging.basicConfig(filename="train.log", filemode="w")
        pathlib.Path("new/folder/x").write_text("x")
        os.rename("train.log", "train.log.1")
        assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
        p = argparse.ArgumentParser()
        p.add_argument("--out-dir")
        p.add_argument("--lr")
        p.parse_args()
        """,
    )
    before = bench.files()
    assert bench.detect({"lr": 1}).outputs == {"out_dir": "model"}
    assert bench.files() == before
    assert not Path("new").exists()


def test_a_script_that_trains_without_parsing_is_ended(bench):
    bench.write("model.pt", "precious")
    bench.write(
        "train.py",
        """
        import argparse, torch
        def unused(): argparse.ArgumentParser().parse_args()
        torch.save({}, "model.pt")
        """,
    )
    assert "starts to train" in bench.detect({"lr": 1}).notes[0]
    assert Path("model.pt").read_text() == "precious"


def test_a_script_with_no_known_parser_is_never_run(bench, monkeypatch):
    monkeypatch.delattr(probe, "run_briefly")
    bench.write("tool.py", "if __name__ == '__main__':\n    parser.parse_args()")
    bench.write("train.py", "import sys, tool\ndef parse_args(): return sys.argv\nparse_args()")
    assert bench.detect({"lr": 1}).outputs == {"checkpoint_dir": "model"}


def test_a_training_that_takes_no_arguments_gets_no_flag(bench):
    bench.write("train.py", "import keras, os\nmodel.fit(x)")
    with pytest.raises(InputError, match="sets no value named 'lr'"):
        bench.detect({"lr": 1})


def test_a_probe_that_hangs_is_ended(bench, monkeypatch):
    monkeypatch.setattr(probe, "SECONDS", 0.5)
    bench.write("train.py", "import argparse, time\ntime.sleep(600)\nparser.parse_args()")
    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(InputError, match="did not reach its parser"):
        bench.detect({"lr": 1})
    assert "passed as typed" in bench.detect({"lr": 1}, flag_style="--k=v").notes[0]
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize(
    "script",
    ["app/__main__.py", f"{PYTHON} -u app/__main__.py", f"{PYTHON} -m app", "./tool"],
)
def test_a_parser_in_an_imported_module(bench, script, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(bench.folder))
    bench.argparse(*OPTIONS, name="app/cli/options.py")
    bench.write("app/cli/__init__.py", "from . import options")
    bench.write("app/__init__.py", "")
    bench.write("app/__main__.py", "import app.cli")
    bench.write("tool", f"#!{sys.executable}\nfrom app.cli import options").chmod(0o755)
    seen = bench.seen({"batch_size": 4}, script=script)
    assert seen == {"batch_size": 4, "out_dir": str(bench.model)}


@pytest.mark.parametrize("launcher", ["torchrun --nproc_per_node 2", "accelerate launch"])
def test_a_script_under_a_launcher_is_probed_without_it(bench, launcher, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    bench.argparse(*OPTIONS, "'--n'")
    recipe = bench.detect({"batch_size": 4}, script=f"{launcher} train.py --n 1")
    argv = bench.prepare(recipe, {"batch_size": 4}).argv
    assert argv[-5:] == ["train.py", "--n", "1", f"--out-dir={bench.model}", "--batch-size=4"]
    assert recipe.script_file == str(bench.folder / "train.py")
    assert recipe.ranks == (2 if "2" in launcher else 1)


@pytest.mark.parametrize(
    "launcher",
    ["deepspeed --num_gpus 2", "deepspeed --include=localhost:0", "accelerate launch --gpu_ids 0"],
)
def test_a_launcher_may_not_pick_its_own_gpus(bench, launcher):
    bench.argparse(*OPTIONS)
    bench.write(launcher.split()[0], "").chmod(0o755)
    with pytest.raises(InputError, match="ignores the GPUs that a trial is given"):
        bench.detect({"batch_size": 4}, script=f"./{launcher} train.py")


def test_a_script_that_parses_twice(bench):
    bench.write(
        "train.py",
        """
        import argparse, json
        first = argparse.ArgumentParser(add_help=False)
        first.add_argument("-c", "--config")
        known, rest = first.parse_known_args()
        p = argparse.ArgumentParser()
        p.add_argument("--output", default="", help="path to output folder")
        p.add_argument("--weight-decay", type=float)
        print(json.dumps(vars(p.parse_args(rest))))
        """,
    )
    seen = bench.seen({"weight_decay": 0.5}, fixed={"config": "c"})
    assert seen == {"weight_decay": 0.5, "output": str(bench.model)}
    with pytest.raises(InputError, match="no option 'other'"):
        bench.detect({"other": 1})


def test_parse_known_args(bench):
    head = "import argparse, json\np = argparse.ArgumentParser()\np.add_argument('--batch-size')\n"
    bench.write("train.py", head + "args, rest = p.parse_known_args()\nprint(json.dumps(rest))")
    seen = bench.seen({"batch_size": 1, "other": 2})
    assert seen == [f"--checkpoint_dir={bench.model}", "--other=2"]
    with pytest.raises(InputError, match="did you mean 'batch-size'"):
        bench.detect({"batch_sze": 1})
    bench.write("train.py", head + "args, _ = p.parse_known_args()")
    with pytest.raises(InputError, match="no option 'other'"):  # it would be tuned to no effect
        bench.detect({"other": 2})


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("absent.py", {}, "absent.py: no such script"),
        ("no such/train.py", {}, "no such/train.py: no such script"),
        (f"{PYTHON} absent.py", {}, "absent.py: no such script"),
        (f"{PYTHON} -m absent", {}, "finds no such module"),
        ("absent-launcher --x 1", {}, "absent-launcher: no such script or program"),
        ("train.py", {"python": "absent/python"}, "absent/python: no such"),
        ("run.sh", {}, "run.sh is not executable"),
        ("A=1 python train.py", {}, "set A=1 ahead of autoft"),
        ("sh 'x", {}, "cannot read the command"),
    ],
)
def test_what_is_missing_is_named(bench, script, options, message):
    bench.write("train.py", "")
    bench.write("run.sh", "")
    with pytest.raises(InputError, match=message):
        bench.detect({"lr": 1}, script=script, **options)


def test_a_script_that_has_gone(bench):
    script = bench.write("train.py", "")
    recipe = bench.detect({"lr": 1})
    check_present(recipe)
    script.unlink()
    with pytest.raises(InputError, match="no such script"):
        check_present(recipe)


def test_a_function_that_is_handed_to_fire(bench):
    bench.write("train.py", "import fire\ndef go(data, lr=0.1, *, out_dir='o'): ...\nfire.Fire(go)")
    assert bench.detect({"lr": 1}).outputs == {"out_dir": "model"}
    with pytest.raises(InputError, match="no option 'rate'"):
        bench.detect({"rate": 1})
    bench.write("train.py", "import fire\ndef go(out_dir='o', **more): ...\nfire.Fire({'go': go})")
    assert bench.detect({"rate": 1}, "go").outputs == {"out_dir": "model"}


@pytest.mark.parametrize(
    ("metric", "added"), [("perplexity", ["--do_eval"]), ("train_loss", []), ("loss", [])]
)
def test_a_trainer_script_evaluates_for_any_score_but_the_trainings(bench, metric, added):
    options = ("'--lr'", "'--output_dir'", "'--num_train_epochs'", "'--load_best_model_at_end'")
    bench.argparse(*options, "'--do_eval', action='store_true'", body="args.do_eval")
    assert bench.detect({"lr": 1}, metric=metric).args == added


def test_an_installed_trainer_command_is_told_to_evaluate(bench, monkeypatch):
    options = ("'--lr'", "'--num_train_epochs'", "'--load_best_model_at_end'", "'--eval_strategy'")
    bench.argparse(*options, name="bin/tool")
    tool = bench.folder / "bin" / "tool"
    tool.write_text(f"#!{sys.executable}\n{tool.read_text()}")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")
    assert bench.detect({"lr": 1}, script="tool", metric="eval_loss").args == [
        "--eval_strategy=epoch"
    ]
