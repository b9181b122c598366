"""Through the command: values arrive, one series scores, and the model has that score."""

import sys
import venv

import pytest

RATES = "param_list: [{name: lr, type: choice, values: [0.01, 0.1]}]"
HEAD = """\
import argparse, os, time
from pathlib import Path
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
args, rest = parser.parse_known_args()
"""
KEEPS_THE_BEST = """\
top = 0
for epoch, acc in enumerate([0.5, 0.8 + args.lr, 0.6], 1):
    print(f"epoch {epoch} val_acc {acc:.2f}")
    if acc > top:
        top = acc
        Path("net.bin").write_text(f"{acc:.2f}")
"""


def search(project, *words, script="train.py", **how):
    words = ["--output_dir", "out", "--evaluator", "fulltrail", *words]
    return project.autoft("run", script, *words, **how)


def best(project):
    scores = [float(row["score"]) for row in project.rows() if row["score"]]
    return max(scores), (project.out / "best_model" / "net.bin").read_text()


@pytest.mark.parametrize(
    "line",
    [
        'PYTHON train.py "$@"',
        'PYTHON train.py "$@" 2>&1 | cat',
        'echo "$(PYTHON -c "print(1)")" | grep -qx 1 && OTHER train.py "$@"',
    ],
)
def test_the_runtime_reaches_a_script_behind_a_wrapper(project, tmp_path, line):
    venv.create(tmp_path / "bare", symlinks=True)  # it lacks autoft
    project.whole_script(
        HEAD.replace("args, rest = parser.parse_known", "args = parser.parse") + KEEPS_THE_BEST,
        RATES,
    )
    line = line.replace("PYTHON", sys.executable).replace(
        "OTHER", str(tmp_path / "bare/bin/python")
    )
    project.write("train.sh", line)
    shown = search(project, "--metric", "val_acc", script="sh train.sh").stdout
    assert best(project) == (0.9, "0.90") and shown.endswith("sh train.sh --lr=0.1\n")


@pytest.mark.parametrize(
    ("line", "body", "cause"),
    [
        ('"$@" --lr 0.5', KEEPS_THE_BEST, "but is parsed as 0.5"),
        ('"$1"; shift', KEEPS_THE_BEST, "uses its default, 0.01"),
        ('"$@"', "args.lr = 0.05\n" + KEEPS_THE_BEST, "gave the very same model and scores"),
    ],
)
def test_a_value_that_does_not_arrive_ends_the_search_with_no_result(project, line, body, cause):
    project.whole_script(HEAD + body, RATES)
    project.write("train.sh", f"{sys.executable} train.py {line}")
    words = ["--metric", "val_acc", "--", "first"]
    error = search(project, *words, script="sh train.sh", status=2).stderr
    assert "lr has no effect" in error and cause in error
    assert "final best" not in (project.out / "log_file.txt").read_text()
    assert not {"best_model", "best_params.yaml"} & {path.name for path in project.out.iterdir()}


def test_a_flag_that_the_script_takes_from_the_left_over_words_has_arrived(project):
    body = "args.lr = float(dict(w.split('=') for w in rest)['--rate'])\n" + KEEPS_THE_BEST
    project.whole_script(HEAD + body, RATES.replace("lr", "rate"))
    project.write("train.sh", f'{sys.executable} train.py "$@"')
    search(project, "--metric", "val_acc", script="sh train.sh")
    assert best(project) == (0.9, "0.90")


def test_after_the_answer_the_first_trial_is_read_again(project):
    body = """
        with open(os.path.join(os.environ["TEST_SIGNALS"], "runs"), "a") as file:
            print(args.lr, file=file)
        for epoch, acc in enumerate([0.7, 0.9 - args.lr, 0.6], 1):
            print(f"epoch {epoch} acc 0.99{epoch} | ema acc {acc:.2f}")
            Path(f"net{epoch}.bin").write_text(f"{acc:.2f}")
        """
    project.whole_script(HEAD + body.replace("\n        ", "\n"), RATES)
    question = search(project, "--metric", "acc", status=1).stderr
    assert "--metric 'acc | epoch acc ema acc'" in question and "ema acc 0.70" in question
    shown = project.autoft("resume", "out", "--metric", "acc | epoch acc ema acc").stdout
    assert (project.signals / "runs").read_text().split() == ["0.01", "0.1"]
    assert [row["score"] for row in project.rows()] == ["0.89", "0.8"]
    assert "The checkpoint that scored is best_model/net2.bin" in shown
    assert (project.out / "best_model" / "net2.bin").read_text() == "0.89"
    assert "cannot change" in project.autoft("resume", "out", "--metric", "f1", status=2).stderr


def test_a_stop_at_the_deadline_keeps_a_checkpoint_that_leads(project):
    project.whole_script(HEAD + KEEPS_THE_BEST + "time.sleep(600 * (args.lr > 0.05))", RATES)
    search(project, "--metric", "val_acc", "--budget", "12s", "--workers", "2")
    assert best(project) == (0.9, "0.90")


def test_a_checkpoint_in_the_log_folder_is_the_model(project):
    flag = 'parser.add_argument("--log_dir", default="logs")\nargs, rest ='
    into_it = "os.makedirs(args.log_dir, exist_ok=True)\nos.chdir(args.log_dir)\n"
    project.whole_script(HEAD.replace("args, rest =", flag) + into_it + KEEPS_THE_BEST, RATES)
    search(project, "--metric", "val_acc")
    assert best(project) == (0.9, "0.90")


def test_check_shows_what_was_observed(project):
    project.whole_script(HEAD + KEEPS_THE_BEST, RATES)
    shown = project.autoft("check", "train.py", "--metric", "val_acc").stdout
    assert "lr = 0.01: parsed" in shown
    assert "epoch 1 val_acc 0.50" in shown and "value 2 of 3" in shown
    assert "that scored is net.bin" in shown and "rests on the order" in shown


def test_the_summary_says_when_nothing_could_be_observed(project):
    project.write("params.yaml", RATES)
    project.write("train.sh", 'echo "val_acc ${2#*=}"')
    shown = search(project, "--metric", "val_acc", script="sh train.sh").stdout
    assert "Not checked, since no Python process could be observed" in shown


def test_a_paddlehub_script_needs_no_edit(project):
    project.write("site/paddlehub/__init__.py", "def report_final_result(x): raise KeyError")
    project.whole_script(HEAD + "import paddlehub as hub\nhub.report_final_result(args.lr)", RATES)
    search(project, env={"PYTHONPATH": str(project.path / "site")})
    assert [row["score"] for row in project.rows()] == ["0.01", "0.1"]


def test_a_patch_that_fails_does_not_fail_the_training(project):
    project.write("site/wandb/__init__.py", "")  # it has nothing that the patch expects
    project.whole_script(HEAD + "import wandb\n" + KEEPS_THE_BEST, RATES)
    env = {"PYTHONPATH": str(project.path / "site")}
    shown = project.autoft("check", "train.py", "--metric", "val_acc", env=env).stdout
    assert "could not be observed: wandb" in shown and "0.81 (higher is better)" in shown


SCRIPTS = {
    "a new header in the user's file": (
        "val_map",
        """
rows = "epoch,lr,val_map\\n" + "".join(f"{e},0,{e / 10 + args.lr:.2f}\\n" for e in (1, 2))
with open("old.csv", "a") as file: file.write(rows)
Path("best.bin").write_text("0.30")
""",
    ),
    "the user's table, saved with more rows": (
        "val_map",
        """
rows = Path("old.csv").read_text() + "".join(f"{e},{e / 10 + args.lr:.2f}\\n" for e in (1, 2))
Path("old.csv").write_text(rows); Path("best.bin").write_text("0.30")
""",
    ),
    "many predictions": (
        "val_acc",
        """
for acc in (0.1, 0.2 + args.lr, 0.1):
    print("val_acc", round(acc, 2))
    if acc > 0.1: Path("best.pkl").write_text("0.30")
for index in range(200): Path(f"{index}.pkl").touch()
""",
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_files_that_are_not_of_this_training_give_no_score(project, name):
    metric, body = SCRIPTS[name]
    project.whole_script(HEAD + body, RATES)
    project.write("old.csv", "epoch,val_map\n1,0.8\n2,0.9\n")
    search(project, "--metric", metric)
    assert [row["score"] for row in project.rows()] == ["0.21", "0.3"]


def test_a_second_script_that_scores_the_users_old_model_is_refused(project):
    project.whole_script(
        HEAD.replace("args, rest", 'parser.add_argument("--to", default="old")\nargs, rest')
        + "os.makedirs(args.to, exist_ok=True); Path(args.to, 'net.bin').write_text('0.9')",
        RATES,
    )
    project.write("old/net.bin", "0.2")
    score = "print('val_acc', open('old/net.bin').read())"
    project.write("run.sh", f'{sys.executable} train.py "$@"; {sys.executable} -c "{score}"')
    words = ["--metric=val_acc", "--checkpoint_flag=to"]
    assert "old/net.bin" in search(project, *words, script="sh run.sh", status=1).stderr


@pytest.mark.parametrize(
    ("line", "drafts"),
    [
        ("acc_train: {a} loss_val: 0.5 acc_val: {b}", True),
        ("Train Acc: {a} | Val. Acc: {b} | Test Acc: {a}", True),
        ("Train Loss: {a} Vali Loss: {b} Test Loss: {a}", True),
        ("train_acc {a} test_acc {b}", False),
    ],
)
def test_init_drafts_a_metric_of_the_validation_that_it_has_read(project, line, drafts):
    project.write("train.py", f"{HEAD}for a, b in [(args.lr, 0.6), (0.95, 0.7)]: print(f{line!r})")
    shown = project.autoft("init", "train.py").stdout
    if not drafts:
        assert (
            "--metric test_acc" in shown
            and "\nmetric:" not in (project.path / "params.yaml").read_text()
        )
        assert "of the test set" in search(project, "--n_trials=1", "--metric=test_acc").stdout
    else:
        search(project, "--n_trials=1")
        assert project.rows()[0]["score"] == "0.7"
