import shlex
import signal
import sys

import psutil
import pytest
from support import wait_until

# A forked worker, a child in its own session and a daemon, all deaf to SIGTERM.
TREE = """
def deaf(name):
    signal.signal(signal.SIGTERM, lambda *_: touch("warned"))
    draft = signals / f"{name}.new"
    draft.write_text(str(os.getpid())); draft.rename(signals / name)
    time.sleep(1000)
if trial == 0:
    if not os.fork(): deaf("forked")
    if not os.fork(): os.setsid(); deaf("session")
    if not os.fork():
        os.setsid()
        if os.fork(): os._exit(0)
        deaf("daemon")
    for name in ("forked", "session", "daemon"): wait_for(name)
"""
NAMES = ("forked", "session", "daemon")
NEXT_TRIAL_LOOKS = """
if trial == 1:
    ids = [open(signals / name).read() for name in ("forked", "session", "daemon")]
    alive = [pid for pid in ids if os.path.exists(f"/proc/{pid}")]
    sys.exit(alive) if alive else print(1)
"""


@pytest.mark.parametrize(
    ("ending", "state"), [("print(x)", "finished"), ("deaf('main')", "failed")]
)
def test_the_gpu_is_reused_only_when_the_whole_tree_is_gone(project, ending, state):
    project.script(TREE + f"    {ending}" + NEXT_TRIAL_LOOKS)
    project.run("--popsize=2", "--round=1", *["--timeout=3"] * (state == "failed"))
    rows = project.rows()
    assert [row["state"] for row in rows] == [state, "finished"]
    assert rows[0]["reason"].startswith("timeout") == (state == "failed")
    assert (project.signals / "warned").exists()


def test_killing_autoft_ends_every_process(project):
    project.script(TREE + "    deaf('main')")
    search = project.start_run()
    project.wait_for("main")
    search.kill()
    wait_until(lambda: not project.processes())


def test_resume_sweeps_what_a_killed_supervisor_left_but_spares_a_running_copy(project):
    project.script("if touched('second'): sys.exit(print(x))\n" + TREE + "    deaf('main')")
    search = project.start_run("--budget=1")
    project.wait_for("main")
    project.touch("second")
    project.autoft("-r", "out", "copy", prefix=["cp"])
    project.autoft("resume", "copy")
    orphans = [psutil.Process(int((project.signals / name).read_text())) for name in NAMES]
    assert all(orphan.status() != psutil.STATUS_ZOMBIE for orphan in orphans)

    search.send_signal(signal.SIGSTOP)
    for supervisor in psutil.Process(search.pid).children():
        supervisor.kill()
    search.kill()
    search.wait()
    assert set(orphans) <= set(project.processes())
    project.autoft("resume", "out")
    assert not project.processes()


@pytest.mark.parametrize(
    "launcher",
    [
        "torch.distributed.run --nproc_per_node 2 --master_port 29501",
        "accelerate.commands.launch --multi_gpu --num_processes 2",
    ],
)
def test_a_launcher_gets_its_own_port_and_its_ranks_die_with_autoft(project, launcher):
    project.script("""
        import torch.distributed as dist
        dist.init_process_group("gloo")
        touch(f"rank{trial}{dist.get_rank()}")
        time.sleep(1000)
    """)
    command = f"{shlex.quote(sys.executable)} -m {launcher} train.py"
    search = project.start("run", command, "--workers=2", "--checkpoint_flag=checkpoint_dir")
    names = [project.signals / f"rank{trial}{rank}" for trial in "01" for rank in "01"]
    wait_until(lambda: all(name.exists() for name in names), seconds=200)
    ports = {seen["env"]["MASTER_PORT"] for seen in project.launches()}
    assert len(ports - {"29500", "29501"}) == 2
    search.kill()
    wait_until(lambda: not project.processes())
