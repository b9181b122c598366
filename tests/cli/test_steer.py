"""The next day: add, cancel and stop, a changed space, constraints, a grid."""

import json
import signal

import pytest
from support import wait_until

import autoft

SCRIPT = """
import argparse, os, pathlib, random, time
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, default=0.5)
parser.add_argument("--width", type=int, default=8)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
signals = pathlib.Path(os.environ["TEST_SIGNALS"])
is_control = "/controls/" in os.environ.get("AUTOFT_TRIAL_DIR", "")
with open(signals / ("controls" if is_control else "runs"), "a") as file:
    print(args.x, args.width, file=file)
while (signals / "hold").exists():
    time.sleep(0.01)
top, noise = 0, random.Random(args.seed + args.x).gauss(0, 1e-3) * bool(args.seed)
for epoch, share in enumerate([0.5, 1, 0.8], 1):
    acc = share * (args.x + args.width / 100) + noise
    print(f"epoch {epoch}/3 train loss {1 / epoch:.2f}")
    print(f"epoch {epoch}/3 val_acc {acc:.4f} val_f1 {share}")
    print(f"recall: {epoch / 10}")
    if acc > top:
        top = acc
        pathlib.Path("net.bin").write_text(f"{acc:.4f}")
print(f"latency_ms = {args.width * 2}")
"""
X = "{name: x, type: choice, values: [0.1, 0.2, 0.3]}"
WIDTH = "{name: width, type: choice, values: [8, 16]}"
WORDS = ["--metric", "val_acc", "--evaluator", "fulltrail", "--tuning_strategy", "grid"]


def set_up(project, *entries):
    project.whole_script(SCRIPT, f"param_list: [{', '.join(entries)}]")


def runs(project):
    path = project.signals / "runs"
    return path.read_text().splitlines() if path.exists() else []


def test_a_grid_with_a_constraint_and_every_metric(project):
    set_up(project, X, WIDTH)
    shown = project.run(*WORDS, "--constraint", "latency_ms<=30").stdout
    assert sorted(runs(project)) == [f"{x} {w}" for x in (0.1, 0.2, 0.3) for w in (16, 8)]
    assert "it cannot win: latency_ms is 32, not <= 30" in shown
    result = autoft.load(project.out)
    assert (result.best_params, result.best_score) == ({"x": 0.3, "width": 8}, 0.38)
    assert (project.out / "best_model/net.bin").read_text() == "0.3800"

    at_second_epoch = {"train loss": 0.5, "val_f1": 1.0, "recall": 0.2, "latency_ms": 16.0}
    status = json.loads(project.autoft("status", "out", "--json").stdout)
    assert 1 < status["best"]["metrics"].pop("peak_memory_mb") < 1000
    assert status["best"]["metrics"] == at_second_epoch
    assert at_second_epoch.items() <= result.trials[0].items()
    assert {name: float(project.rows()[0][name]) for name in at_second_epoch} == at_second_epoch
    assert "latency_ms" in (project.out / "report.html").read_text()


def test_a_constraint_that_is_misspelt_and_then_out_of_reach(project):
    set_up(project, WIDTH)
    error = project.run(*WORDS, "--constraint", "latency<=30", status=2).stderr
    assert "never shows 'latency'" in error and "latency_ms" in error and len(runs(project)) == 1
    error = project.autoft("resume", "out", "--constraint", "latency_ms<10", status=1).stderr
    assert "No trial met the constraints. The nearest is trial 0" in error
    assert len(runs(project)) == 2 and not (project.out / "best_model").exists()
    project.autoft("resume", "out", "--constraint", "latency_ms<20")
    assert len(runs(project)) == 2 and (project.out / "best_model/net.bin").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--tuning_strategy", "grid"], "x is a continuous range"),
        (["--constraint", "latency=3"], "must look like 'latency_ms<=30'"),
        (["--n_trials", "3", "--round", "2"], "not both"),
    ],
)
def test_bad_input_is_refused_before_any_trial(project, words, message):
    set_up(project, "{name: x, type: float, min: 0, max: 1}")
    assert message in project.run(*words, status=2).stderr and not runs(project)


def test_add_cancel_and_stop_from_another_shell(project):
    set_up(project, "{name: x, type: float, init_value: 0.1, min: 0, max: 1}")
    project.touch("hold")
    search = project.start_run("--metric", "val_acc", "--n_trials", "50")
    wait_until(lambda: runs(project))
    assert "outside the bounds" in project.autoft("add", "out", "x=2", status=2).stderr
    project.autoft("add", "out", "x=0.75")
    project.autoft("stop", "out")
    project.autoft("cancel", "out", "0")
    wait_until(lambda: len(runs(project)) == 2)
    (project.signals / "hold").unlink()
    assert "stopped with budget left" in search.communicate()[0] and search.returncode == 0
    assert [(row["state"], row["x"]) for row in project.rows()] == [
        ("stopped", "0.1"),
        ("finished", "0.75"),
    ]
    assert "is not running" in project.autoft("stop", "out", status=2).stderr
    assert "has these values already" in project.autoft("add", "out", "x=0.75", status=2).stderr
    project.autoft("add", "out", "x=0.9")  # on an ended search, it trains that one and no other
    assert runs(project)[2:] == ["0.9 8"] and autoft.load(project.out).best_score == 0.98


def test_the_story_of_the_next_day_with_a_kill_in_it(project):
    set_up(project, X)
    project.run(*WORDS)
    project.write(
        "wider.yaml", f"param_list: [{X.replace('0.1, 0.2, 0.3', '0.2, 0.3, 0.4')}, {WIDTH}]"
    )
    project.touch("hold")
    search = project.start("resume", "out", "--param_file", "wider.yaml")
    wait_until(lambda: len(runs(project)) == 4)
    project.autoft("add", "out", "x=0.4", "width=16")
    search.send_signal(signal.SIGKILL)
    shown = search.communicate()[0]
    assert "2 of 3 earlier trials inform" in shown and "script's own width, 8" in shown
    wait_until(lambda: not project.processes())
    (project.signals / "hold").unlink()

    project.autoft("resume", "out")
    assert runs(project)[4] == "0.4 16"
    assert sorted(runs(project)[4:]) == ["0.2 16", "0.3 16", "0.4 16", "0.4 8"]
    assert [row["width"] for row in project.rows()[:3]] == ["", "8", "8"]
    shown = project.autoft("confirm", "out", "--top", "3", "--seeds", "3").stdout
    assert "The gain is real" in shown and "Trial 4 is the best on average, beyond" in shown
    assert (project.out / "best_model/net.bin").read_text() == "0.5600"
