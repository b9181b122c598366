"""`autoft.run` on a function."""

import json
import runpy
import sys

import pytest
from support import wait_until

import autoft
from autoft.api.returned import is_minimised

X = '{"name": "x", "type": "float", "init_value": 0.5, "min": 0, "max": 1}'
HEAD = f"import autoft, functools, os, threading\nSPACE = {{'param_list': [{X}]}}\n"


def python(project, code, status=0):
    project.write("tune.py", HEAD + code)
    return project.autoft("tune.py", prefix=[sys.executable], status=status)


def test_a_closure_is_tuned_and_its_folder_works_from_the_command_line(project):
    project.write("helper.py", "def gap(a, b): return abs(a - b)")
    python(
        project,
        """
from helper import gap
def make(target):
    def train(x, data, seed=0, epochs=2, output_dir="runs"):
        for epoch in range(1, epochs + 1):
            autoft.report(val_loss=gap(x, target) + 1 / epoch, progress=epoch, total=epochs)
        os.makedirs(output_dir, exist_ok=True)
        open(output_dir + "/model.bin", "w").write(f"{x} {epochs} {len(data)}")
        return {"val_loss": gap(x, target) + seed % 5 / 100, "size": 10 * x, "note": "text"}
    return train
train = functools.partial(make(0.2), data=list(range(1000)))
autoft.run(train, params=SPACE, metric="val_loss", n_trials=3, output_dir="out", seed=0)
""",
    )
    project.autoft("resume", "out", "--n_trials=4")
    result = autoft.load(project.path / "out")
    x = result.best_params["x"]
    assert (len(result.trials), result.mode, result.best_score) == (4, "min", abs(x - 0.2))
    assert (result.best_model / "model.bin").read_text() == f"{x} 2 1000"
    assert len(list(project.path.rglob("*.pickle"))) == 1
    shown = json.loads(project.autoft("confirm", "out", "--seeds=2", "--json").stdout)
    assert shown["best"]["metrics"]["size"] == 10 * x and shown["confirmed"]
    project.autoft("retrain", "out", "epochs=5")
    assert (project.path / "out/retrained/model.bin").read_text() == f"{x} 5 1000"
    assert not next(project.path.glob("autoft_functions/*.pickle")).stat().st_mode & 0o077


@pytest.mark.parametrize(
    ("returned", "minimised"),
    [
        *[(x, True) for x in ("val_loss", "total_loss / n", "loss.item()", "1 - acc", "-f1")],
        *[(x, True) for x in ("float(np.mean(losses))", "log['val_loss'][-1]", "log_loss(y, p)")],
        *[(x, False) for x in ("acc", "-loss", "1 / loss", "rank(loss)", "loss.neg()", "score")],
    ],
)
def test_the_returned_name_tells_the_direction(tmp_path, returned, minimised):
    path = tmp_path / "tune.py"
    path.write_text(f"def train():\n    def step(): return loss\n    return {returned}\n")
    assert is_minimised(runpy.run_path(str(path))["train"]) == minimised


def test_a_returned_loss_is_minimised_unless_a_mode_is_given(project):
    python(
        project,
        """
def train(x):
    loss = abs(x - 0.2)
    return loss
for given, best in [({}, min), ({"mode": "max"}, max)]:
    result = autoft.run(train, params=SPACE, n_trials=2, output_dir=best.__name__, **given)
    assert result.best_score == best(row["score"] for row in result.trials)
""",
    )


def test_a_function_that_reports_an_accuracy_and_returns_a_loss_is_refused():
    def train(x):
        loss = 1 - x
        autoft.report(val_acc=1 - loss)
        return loss

    with pytest.raises(autoft.AutoftError, match="say with metric="):
        autoft.run(train, params={"param_list": [json.loads(X)]})


def test_values_keep_their_types_and_an_exception_fails_one_trial(project):
    python(
        project,
        """
VALUES = {"a": [None, "x", 3], "b": [True, False], "c": ["1", "true"], "d": [[1, 2], [3]]}
def train(b, c, d, a=7, e=(1, 2)):
    if a == 3:
        raise ValueError("no threes")
    return sum(VALUES[k].index(v) * 10**i for i, (k, v) in enumerate(zip("abcd", (a, b, c, d))))
space = [{"name": k, "type": "choice", "init_value": v[0], "values": v} for k, v in VALUES.items()]
result = autoft.run(train, params={"param_list": space}, tuning_strategy="grid", output_dir="out")
for row in result.trials:
    wanted = None if row["a"] == 3 else train(**{k: row[k] for k in "abcd"})
    assert row["score"] == wanted, row
assert len(result.trials) == 24
""",
    )
    logs = [log.read_text() for log in (project.path / "out/trials").glob("*/log.txt")]
    assert sum("ValueError: no threes" in log for log in logs) == 8


@pytest.mark.parametrize(
    ("function", "said"),
    [
        ("lambda xx: xx", "has no argument 'x'"),
        ("lambda x, data: x", "needs 'data'"),
        ("lambda x, lock=threading.Lock(): x", "cannot be sent to a trial's process"),
    ],
)
def test_a_mistake_is_named_before_any_trial(project, function, said):
    assert said in python(project, f"autoft.run({function}, params=SPACE)", status=1).stderr
    assert [path.name for path in project.path.iterdir()] == ["tune.py"]


def test_in_a_kernel_progress_shows_and_an_interrupt_stops_in_order(project):
    from jupyter_client.manager import start_new_kernel

    kernel, client = start_new_kernel(cwd=str(project.path))
    messages = []
    try:
        code = "def train(x, wait): __import__('time').sleep(wait); return x\n"
        code += "autoft.run(train, params=SPACE, n_trials=2, fixed={'wait': 0})"
        client.execute_interactive(HEAD + code, output_hook=messages.append, timeout=60)
        contents = [message["content"] for message in messages]
        assert "x=0.5" in "".join(content.get("text", "") for content in contents)
        assert "<th>x</th>" in next(c["data"]["text/html"] for c in contents if "data" in c)

        client.execute("autoft.run(train, params=SPACE, fixed={'wait': 600}, output_dir='out')")
        wait_until((project.path / "out/trials/0000/log.txt").exists)
        kernel.interrupt_kernel()
        assert client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel()
    assert json.loads(project.autoft("status", "out", "--json").stdout)["why"] == "interrupted"
