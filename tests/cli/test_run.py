import json
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from support import PARAMS, ROOT

SPACE = """\
popsize: 2
round: 9
param_list:
- {name: x, type: float, init_value: 0.25, greater_than: 0, lower_than: 1}
- {name: note, type: choice, init_value: "a b; $(c)", values: ["a b; $(c)", no]}
- {name: beta, type: float, greater_than: 0, lower_than: 1, when: {note: no}}
- {name: bias, type: bool, init_value: false}
- {name: amp, type: flag, init_value: true}
"""


def test_a_search_leaves_its_results(project):
    project.script("save(); print('noise 5'); print(f'{-x:e}')", SPACE)
    done = project.run(
        "--GPU",
        "0,1",
        "--round=4",
        "--max-to-keep",
        2,
        "shift",
        "-5",
        "--",
        "--raw",
        env={"RANK": "3"},
    )
    rows, launches = project.rows(), {seen["trial"]: seen for seen in project.launches()}
    assert [row["trial"] for row in rows] == list(map(str, range(8)))
    assert launches[0]["argv"][0] == "--raw"
    assert launches[0]["argv"][-4:] == ["--x=0.25", "--note=a b; $(c)", "--bias=False", "--amp"]
    assert {seen["flags"]["shift"] for seen in launches.values()} == {"-5"}
    assert {seen["gpu"] for seen in launches.values()} == {"0", "1"}
    assert all(seen["fresh"] for seen in launches.values())
    env = launches[3]["env"]
    assert "RANK" not in env
    assert env["PET_MASTER_PORT"] == env["MASTER_PORT"]
    assert env["AUTOFT_TRIAL_DIR"] == str(project.out / "trials/0003")
    assert (env["PYTHONUNBUFFERED"], env["FLAGS_eager_delete_tensor_gb"]) == ("1", "0.0")

    best = max(rows, key=lambda row: float(row["score"]))
    assert float(best["score"]) == float(f"{-float(best['x']):e}")
    assert (project.out / "best_model/weights").read_text() == best["x"]
    assert yaml.safe_load((project.out / "best_params.yaml").read_text())["x"] == float(best["x"])
    assert f"eval score is {best['score']}." in (project.out / "log_file.txt").read_text()
    assert len(list(project.out.glob("trials/*/model"))) == 2
    assert "noise 5" in (project.out / "trials/0007/log.txt").read_text()
    assert done.stdout.count("No NVIDIA driver") <= 1

    retrain = shlex.split(done.stdout.splitlines()[-1])
    subprocess.run(retrain, cwd=project.path, env=project.env, check=True, capture_output=True)
    assert (project.path / "out_retrained/weights").read_text() == best["x"]


def test_config_holds_provenance_and_no_secret(project):
    project.script()
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "a"]):
        subprocess.run([*git, *words], cwd=project.path, check=True)
    project.script("print(x)")
    done = project.run("--budget", 1, "hub_token", "very-secret-1234")
    config = json.loads((project.out / "config.json").read_text())
    assert (len(config["git_commit"]), config["git_dirty"]) == (40, True)
    assert isinstance(config["options"]["seed"], int) and "numpy" in config["versions"]
    files = [path for path in project.out.rglob("*") if path.is_file()]
    holders = {path.name for path in files if b"very-secret" in path.read_bytes()}
    assert holders == {"journal.jsonl", "retrain.txt"}
    assert "very-secret" not in done.stdout


def test_populationbased_continues_from_whole_models(project):
    project.script("""
        before = float(open(flags["model_path"] + "/weights").read()) if "epochs" in flags else 0
        save(repr(before + x)); print(before + x)
    """)
    done = project.run(
        "--evaluator=ModelBased", "--popsize=4", "--round=3", "--workers=2", "--max_to_keep=1"
    )
    rows = project.rows()
    assert [bool(row["parent"]) for row in rows] == [False] * 4 + [True] * 8
    for row in rows[4:]:
        assert float(row["score"]) == float(rows[int(row["parent"])]["score"]) + float(row["x"])
    assert "chain" in done.stdout

    shutil.rmtree(project.out / "trials")
    assert "which is missing" in project.autoft("resume", "out", "--round=4", status=1).stderr
    assert len(project.rows()) == 12 and (project.out / "best_model/weights").exists()


def test_a_report_names_the_metric_and_its_direction(project):
    project.write("helper.py", "import autoft\ndef tell(x): autoft.report(val_loss=x)")
    project.script("import helper; helper.tell(x); save()")
    done = project.run("--budget", 4, "--evaluator", "fulltrail")
    assert (project.out / "best_model/weights").read_text() == min(
        (r["x"] for r in project.rows()), key=float
    )
    assert "lower is better" in done.stdout


def test_early_stopping_ends_real_processes(project):
    project.script("""
        for epoch in range(1, 9):
            print(f"epoch {epoch}/8 val_acc={x * epoch / 8}"); time.sleep(0.05)
        save(); touch(f"done{trial}")
    """)
    words = ["--metric", "val_acc", "--budget", 8, "--workers", 2, "--seed", 1]
    project.run(*words, "--tuning_strategy", "random")  # gp may propose no poor trial
    rows = project.rows()
    assert rows[0]["state"] == "finished"
    assert "stopped" in {row["state"] for row in rows}
    finished = [row for row in rows if row["state"] == "finished"]
    assert all((project.signals / f"done{row['trial']}").exists() for row in finished)


def test_the_python_api_does_what_the_command_does(project):
    project.script()
    code = (
        "import autoft; r = autoft.run('train.py', budget=3, output_dir='out', fixed={'k': 1});"
        "assert r == autoft.load('out'); print(r.best_score, r.best_model.name, len(r.trials))"
    )
    last = project.autoft("-c", code, prefix=[sys.executable]).stdout.splitlines()[-1]
    assert last == f"{max(float(row['score']) for row in project.rows())} best_model 3"


def test_default_folders_never_collide(project):
    project.script()
    both = [project.start("run", "train.py", "--budget", 1) for _ in range(2)]
    assert [(process.communicate()[1], process.returncode) for process in both] == [("", 0)] * 2
    assert len(list(project.path.glob("output_*/log_file.txt"))) == 2


def test_check_runs_the_first_trial_and_leaves_nothing(project):
    project.script("print('val_acc: 0.25'); print('val_acc: 0.5'); save()")
    shown = project.autoft("check", "train.py", "--metric", "val_acc", "password", "it's").stdout
    assert " '--password=***' " in shown
    assert "--x=0.1" in shown and "stdout" in shown and "weights" in shown
    assert [
        line.split()[1].rstrip(",")
        for line in shown.splitlines()
        if line[:6] in ("Report", "Score ")
    ] == ["0.25", "0.5", "0.5"]
    assert "val_acc" in project.autoft("check", "train.py", "--metric", "f1", status=1).stderr
    assert {path.name for path in project.path.iterdir()} == {
        "train.py",
        "params.yaml",
    }


def test_importing_autoft_loads_nothing_else():
    code = "import os, sys; old = set(sys.modules); import autoft; print(*set(sys.modules) - old)"
    done = subprocess.run(
        [sys.executable, "-S", "-c", code], cwd=ROOT, capture_output=True, text=True
    )
    assert done.stdout.split() == ["autoft"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["train.py", "--popsze", "3"], "did you mean '--popsize'"),
        (["--gpus", "0", "train.py"], "did you mean '--gpu'"),
        (["train.py", "--evaluator", "fultrail"], "did you mean 'fulltrail'"),
        (["train.py", "epochs", "3", "seed"], "'seed' has no value"),
        (["train.py", "epochs=3"], "KEY VALUE"),
        (["train.py", "x", "3"], "params.yaml:2"),
        (["trian.py"], "trian.py"),
        (["train.py", "--param_file", "none.yaml"], "none.yaml"),
        (["train.py", "--metric", "quality"], "--mode"),
        (["train.py", "--resume"], "needs --output_dir"),
        (["train.py", "--output_dir", "."], "not empty"),
        (["train.py", "--output_dir", ".", "--resume"], "holds no search"),
        (["train.py", "--output_dir", "params.yaml"], "output folder"),
        (["train.py", "--output_dir", "a/b", "--gpus_per_trial", "99"], "gpus_per_trial"),
        (["train.py", "--warm_start", "nowhere"], "holds no search"),
        ([], "SCRIPT"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(project, words, cause):
    project.script(params=PARAMS)
    done = project.autoft("run", *words, status=2)
    assert cause in done.stderr and len(done.stderr.splitlines()) == 1
    assert {path.name for path in project.path.iterdir()} == {"train.py", "params.yaml"}


def test_a_model_that_links_to_its_parent_outlives_it(project):
    project.script("""
        save(); base = folder / "base"
        base.symlink_to(flags["model_path"] + "/base") if trial else base.write_text("frozen")
        print(trial)
    """)
    project.run(
        "--evaluator=populationbased", "--popsize=1", "--round=4", "--max_to_keep=1", "tag", "-high"
    )
    assert (project.out / "best_model/base").read_text() == "frozen"
    assert not (project.out / "trials/0000/model").exists()


def test_the_retrain_command_works_from_elsewhere_and_makes_its_folder(project, tmp_path):
    project.script()
    project.write("saved/old", "")
    project.write(
        "train.py",
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--x", type=float)
        parser.add_argument("--save_dir", default="saved")
        args = parser.parse_args()
        open(args.save_dir + "/weights", "w").write(str(args.x)); print(args.x)
    """,
    )
    project.run("--budget=1")
    command = project.autoft("resume", ".", cwd=project.out).stdout.splitlines()[-1]
    subprocess.run(["sh", "-c", command], cwd=tmp_path, check=True, capture_output=True)
    assert (project.path / "out_retrained/weights").read_text() == "0.1"
