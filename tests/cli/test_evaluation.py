"""--eval, --repeat, --test, several objectives, `pick` and `retrain`."""

import json
import signal
import sys

import pytest
from support import wait_until

import autoft

TRAIN = """\
import argparse, json, os, pathlib, time
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, default=0.1)
parser.add_argument("--fold", type=int, default=-1)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--unused", type=int, default=0)
parser.add_argument("--data", default="some")
parser.add_argument("--output_dir", default="runs")
a = parser.parse_args()
print(vars(a) if a.data == "loud" else "")
signals = pathlib.Path(os.environ["TEST_SIGNALS"])
with open(signals / "trainings", "a") as file:
    print(os.environ["AUTOFT_TRIAL"], a.fold, file=file)
while (signals / f"hold {a.fold}").exists():
    time.sleep(0.01)
for epoch in (1, 2) if a.data != "all" else ():
    print(f"epoch {epoch}/2 val_loss {1 / epoch - a.x + a.fold / 100 + a.seed % 7 / 1000:.4f}")
print(f"latency_ms {100 * a.x:g}")
os.makedirs(a.output_dir, exist_ok=True)
pathlib.Path(a.output_dir, "model.bin").write_text(json.dumps([a.x, a.fold, a.data]))
pathlib.Path("labels.txt").write_text(str(a.x))
"""
EVAL = """\
import argparse, json, os, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("--model", required=True)
parser.add_argument("--split", default="val")
parser.add_argument("--threshold", type=float, default=0)
a = parser.parse_args()
x, fold, _ = json.loads(pathlib.Path(a.model, "model.bin").read_text())
assert float(open("labels.txt").read()) == x
pathlib.Path(a.model, "model.bin").write_text("an evaluation may not change the model")
pathlib.Path("labels.txt").unlink()
score = 1 - abs(x - 0.3) + a.threshold + max(fold, 0) / 100 - (a.split == "test") / 2
print(f"{a.split}_acc", round(score, 4))
"""
X = "{name: x, type: choice, values: [0.1, 0.3, 0.4]}"
SCORE = f"{sys.executable} eval.py --model {{model}}"
FULL = "--evaluator=fulltrail", "--tuning_strategy=grid"


@pytest.fixture
def project(project):
    project.whole_script(TRAIN, f"param_list: [{X}]")
    project.write("eval.py", EVAL)
    return project


def trainings(project):
    path = project.signals / "trainings"
    return path.read_text().splitlines() if path.exists() else []


def status(project):
    return json.loads(project.autoft("status", "out", "--json").stdout)


def model(project, name="best_model"):
    return json.loads((project.out / name / "model.bin").read_text())


def test_the_score_comes_from_a_second_command_and_the_test_from_a_third(project):
    project.write(
        "params.yaml", f"param_list: [{X}, {{name: threshold, type: choice, values: [0, 0.05]}}]"
    )
    before = project.snapshot()
    commands = ["--eval", SCORE + " --threshold {threshold}", "--test", SCORE + " --split test"]
    shown = project.run(*FULL, "--metric=val_acc", "--max_to_keep=1", *commands).stdout
    result = autoft.load(project.out)
    assert (result.best_score, result.best_params) == (1.05, {"x": 0.3, "threshold": 0.05})
    assert model(project)[0] == 0.3 and project.snapshot() == before
    assert "val_acc 0.8" in (project.out / "trials/0000/log.txt").read_text()
    assert "Test score of the winner: 0.5 " in shown and "starting values: 0.3 " in shown
    assert "Test score" in (project.out / "report.html").read_text()
    project.autoft("resume", "out")
    assert [run["command"] for run in project.events("ran")].count("test") == 2

    project.autoft("retrain", "out", "fold=7", "--", "--data", "all")
    assert model(project, "retrained") == [0.3, 7, "all"] and model(project)[2] == "some"
    project.autoft("retrain", "out", "--trial=0", "--", "--x=0.9")
    assert model(project, "retrained") == [0.9, -1, "some"]
    assert "1.05" in project.autoft("confirm", "out", "--seeds=2").stdout


def test_a_failed_evaluation_is_run_again_and_its_training_is_not(project):
    project.write("eval.py", EVAL.replace("json.loads", "json.laods"))
    done = project.run(*FULL, "--metric=val_acc", "--eval", SCORE, status=1)
    assert "the evaluation failed" in done.stderr and "laods" in done.stderr
    assert len(trainings(project)) == 1
    project.write("eval.py", EVAL)
    project.autoft("resume", "out")
    assert trainings(project) == ["0 -1", "1 -1", "2 -1"]
    assert [row["score"] for row in project.rows()] == ["0.8", "1.0", "0.9"]


def test_repeats_spread_and_a_kill_loses_none_that_has_finished(project):
    project.touch("hold 2")
    words = [*FULL, "--metric=val_loss", "--repeat=fold=0,1,2", "--workers=2"]
    search = project.start_run(*words)
    wait_until(lambda: {"0 2", "1 2"} <= set(trainings(project)))
    search.send_signal(signal.SIGKILL)
    wait_until(lambda: not project.processes())
    (project.signals / "hold 2").unlink()
    shown = project.autoft("resume", "out").stdout
    again = [line for line in set(trainings(project)) if trainings(project).count(line) > 1]
    assert sorted(again) == ["0 2", "1 2"] and len(set(trainings(project))) == 9
    best = status(project)["best"]
    assert best["repeats"] == [0.1, 0.11, 0.12] and best["score"] == pytest.approx(0.11)
    assert "standard deviation of 0.01" in shown
    assert [model(project, f"best_model/fold={n}")[:2] for n in range(3)] == [
        [0.4, n] for n in range(3)
    ]


def test_each_pair_of_repeats_is_evaluated_and_confirmed(project):
    words = ["--repeat=fold=0,1", "--repeat=seed=1,2", "--eval", SCORE, "--max_to_keep=1"]
    project.run(*FULL, "--metric=val_acc", "--n_trials=2", *words)
    assert status(project)["best"]["repeats"] == [1, 1.01, 1, 1.01]
    assert len(list(project.out.glob("best_model/fold=?,seed=?/model.bin"))) == 4
    assert not list(project.out.glob("trials/0000/*/model"))
    project.autoft("confirm", "out", "--seeds=2")
    assert len(trainings(project)) == 8 + 2 * 2 * 2


def test_a_front_is_kept_and_another_winner_picked(project):
    project.run(
        *FULL,
        "--metric=val_loss",
        "--metric=latency_ms",
        "--mode=min",
        "--mode=min",
        "--max_to_keep=1",
    )
    assert status(project)["front"] == [2, 1, 0] and model(project)[0] == 0.4
    assert "The front" in (project.out / "report.html").read_text()
    assert "nearest has 10" in project.autoft("pick", "out", "latency_ms<5", status=2).stderr
    project.autoft("pick", "out", "latency_ms<=30")
    assert model(project)[0] == 0.3 and "x: 0.3" in (project.out / "best_params.yaml").read_text()
    project.autoft("pick", "out", "0")
    project.autoft("resume", "out")
    assert model(project)[0] == 0.1 and autoft.load(project.out).best_params == {"x": 0.1}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--eval", SCORE.replace("{model}", "{modle}")], "did you mean 'model'"),
        (["--eval", SCORE + " --splt test"], "did you mean '--split'"),
        (["--eval", SCORE.replace("eval.py", "evl.py")], "no such script"),
        (["--test", SCORE + " > file"], "no shell reads"),
        (["--eval", "sh -c 'cat {model}'"], "a shell would read"),
        (["--eval", SCORE.replace("{model}", "runs")], "must say where it takes the model"),
        (["--repeat=flod=0,1"], "did you mean 'fold'"),
        (["--repeat=fold=0"], "two values or more"),
        (["--repeat=x=0.1,0.2"], "x is tuned"),
        (["--metric=latency_ms", "--mode=min"], "one --mode for each"),
        (["--metric=latency_ms", *["--mode=min"] * 3], "given 3 times for 2"),
    ],
)
def test_bad_input_is_refused_before_any_training(project, words, message):
    assert message in project.run("--metric=val_loss", *words, status=2).stderr
    assert not trainings(project)


def test_a_repeat_that_the_script_ignores_ends_the_search(project):
    error = project.run("--metric=val_loss", "--repeat=unused=0,1", status=2).stderr
    assert "--repeat unused has no effect" in error and len(trainings(project)) == 2
    project.write("train.py", TRAIN.replace("vars(a)", "a"))
    words = ["--metric=val_loss", "--repeat=unused=0,1", "--output_dir=other"]
    assert "never reads it" in project.autoft("check", "train.py", *words, status=2).stderr
