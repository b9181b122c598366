"""This checkout on Windows, or on the Windows Python that `make test-wine` installs."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from support import PARAMS, ROOT, wait_until

NATIVE = sys.platform == "win32"
PYTHON = [sys.executable] if NATIVE else ["wine", f"{os.environ['WINDOWS_PYTHON']}/python.exe"]
INTERRUPT = signal.CTRL_BREAK_EVENT if NATIVE else signal.SIGINT
OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP} if NATIVE else {}
AUTOFT = [*PYTHON, "-m", "autoft"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
DAEMON = """
flags_of_daemon = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
daemon = [sys.executable, "-c", "import time; time.sleep(1000)"]
starter = f"import subprocess; subprocess.Popen({daemon}, creationflags={flags_of_daemon})"
subprocess.run([sys.executable, "-c", starter], check=True)
"""


def windows(path):
    return str(path) if NATIVE else "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def wine():
    """Wine's own services start here, so that they are not taken for a test's processes."""
    if NATIVE:
        yield {}
        return
    prefix = Path(os.environ["WINDOWS_PYTHON"], "wine")
    prefix.mkdir(exist_ok=True)
    env = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    with subprocess.Popen(
        [*PYTHON, "-uc", "import sys; print(); sys.stdin.read()"],
        env=os.environ | env,
        **PIPES,
    ) as first:
        assert first.stdout.readline()
        yield env


@pytest.fixture
def user(project, wine):
    project.env |= wine | {"PYTHONPATH": windows(ROOT), "TEST_SIGNALS": windows(project.signals)}
    shared = f"shared: [{json.dumps(windows(project.signals))}]\n"
    project.script = partial(project.script, params=shared + PARAMS)
    return project


def test_the_main_job(user):
    user.script("""
        for epoch in (1, 2, 3): print(f"epoch {epoch}/3 ✓ val_acc={x * epoch / 3}")
        save()
    """)
    shown = user.run("--popsize=4", "--round=1", "--workers=2", "--metric=val_acc", prefix=AUTOFT)
    best = max(user.rows(), key=lambda row: float(row["score"] or 0))
    assert float((user.out / "best_model/weights").read_text()) == float(best["x"])
    assert "✓" in (user.out / "trials/0000/log.txt").read_text("utf-8")
    assert "'" not in next(line for line in shown.stdout.splitlines() if "--x=" in line)
    assert all(event["observed"]["python"] for event in user.events("ended"))
    assert (user.out / "report.html").exists()
    assert "finished" in user.autoft("status", "out", prefix=AUTOFT).stdout


def test_a_stop_ends_a_daemon_too_and_a_quoted_path_is_read(user):
    user.script(DAEMON + "touch('began'); time.sleep(1000)")
    command = f'"{windows(PYTHON[-1])}" "{windows(user.path / "train.py")}"'
    words = ["--output_dir=out", "--popsize=1", "--round=1", "--timeout=20"]
    user.autoft("run", command, *words, prefix=AUTOFT, status=1)
    assert (user.signals / "began").exists() and user.rows()[0]["reason"].startswith("timeout")


@pytest.mark.parametrize("ending", ["kill", "Ctrl-C"])
def test_an_ended_search_leaves_no_process_and_resumes(user, ending):
    user.script(
        f"if trial == 1 and not touched('began'): exec({DAEMON!r}); touch('began'); wait_for('x')\n"
        "save(); print(x)"
    )
    search = user.start_run("--popsize=3", "--round=1", prefix=AUTOFT, **OWN_GROUP)
    wait_until((user.signals / "began").exists, seconds=200)
    search.kill() if ending == "kill" else search.send_signal(INTERRUPT)
    shown = search.communicate()[0]
    assert ending == "kill" or "autoft resume out" in shown
    wait_until(lambda: not user.processes())
    user.autoft("resume", "out", prefix=AUTOFT)
    assert [row["state"] for row in user.rows()] == ["finished"] * 3
    assert [seen["trial"] for seen in user.launches()] == [0, 1, 1, 2]


def test_trials_csv_may_be_open_in_another_program(user):
    user.script("if trial: wait_for('go')\nsave(); print(x)")
    search = user.start_run("--popsize=2", "--round=1", prefix=AUTOFT)
    wait_until(lambda: (user.out / "trials.csv").exists() and user.rows())
    hold = "import sys; file = open('out/trials.csv'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [*PYTHON, "-c", hold], cwd=user.path, env=user.env, **PIPES
    ) as spreadsheet:
        assert spreadsheet.stdout.readline()
        user.touch("go")
        assert search.wait() == 0, search.stderr.read()
    assert (user.out / "trials.new.csv").read_text().count("finished") == 2


def test_a_trial_may_write_into_the_project_only_where_it_is_shared(user):
    mine = user.write("model.pt", "mine")
    user.script("open('model.pt', 'w').write('new'); print(x)")
    done = user.run("--popsize=1", "--round=1", prefix=AUTOFT, status=1)
    assert "add --shared" in done.stderr and mine.read_text() == "mine"
    shared = "--shared=model.pt", f"--shared={windows(user.signals)}"
    user.autoft("resume", "out", *shared, prefix=AUTOFT)
    assert mine.read_text() == "new"
