"""Trials that others end, and machines that give warning."""

import signal
import subprocess
import sys

import pytest

from autoft.backends.local import failures
from autoft.backends.local.activity import Activity
from autoft.processes.tree import Tree


@pytest.mark.parametrize(
    "line",
    [
        "RuntimeError: cuDNN error: CUDNN_STATUS_ALLOC_FAILED",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes",
        "OSError: [Errno 12] Cannot allocate memory",
    ],
)
def test_out_of_memory(line):
    assert failures.reason(1, line) == "out of memory"


def test_a_script_that_exits_with_0_on_sigterm_has_not_finished(project):
    project.script("""
        def leave(*_): sys.exit(0)
        signal.signal(signal.SIGTERM, leave)
        assert signal.getsignal(signal.SIGTERM) is leave
        if not (worker := os.fork()):
            touch(f"worker {trial}"); time.sleep(1000)
        wait_for(f"worker {trial}")
        os.kill(worker, signal.SIGTERM); os.wait()
        save(); print(x)
        if trial == 1: os.kill(os.getpid(), signal.SIGTERM); time.sleep(1000)
    """)
    project.run("--popsize=2", "--round=1")
    assert [row["reason"] for row in project.rows()] == ["", "signal SIGTERM"]


def test_a_batch_systems_warning_to_all_processes_ends_the_search_in_order(project):
    project.script("touch('began'); time.sleep(1000)")
    search = project.start_run()
    project.wait_for("began")
    processes = sorted(project.processes(), key=lambda process: process.pid == search.pid)
    subprocess.run(["kill", f"-{signal.SIGUSR1:d}", *(str(process.pid) for process in processes)])
    assert "autoft resume out" in search.communicate()[0]
    assert search.returncode == 130 and not project.events("ended")


@pytest.mark.parametrize(
    ("work", "progresses"),
    [
        ("pass", False),
        ("file.write(b'a slow download')", True),
        ("kept.append(b'x' * 2**21)", True),
    ],
)
def test_signs_of_progress_without_output(tmp_path, work, progresses):
    script = f"""if True:
        import os, time
        file, kept = open("data", "wb", 0), []
        print(flush=True)
        while not os.path.exists("go"): time.sleep(0.01)
        {work}
        print(flush=True); time.sleep(1000)"""
    tree, activity = Tree([sys.executable, "-c", script], cwd=tmp_path, env={}), Activity()
    try:
        tree.stdout.read(1)
        for _ in range(3):
            activity.check(tree.supervisor)
        (tmp_path / "go").touch()
        tree.stdout.read(1)
        activity.check(tree.supervisor)
    finally:
        tree.stop()
        tree.drain()
    assert (activity.quiet_seconds == 0) == progresses
