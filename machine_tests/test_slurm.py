"""A real Slurm with two nodes of two GPUs each. `make test-slurm` gives it a private network."""

import os
import re
import shlex
import socket
import stat
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import ROOT, wait_until

NODES = ("n1", "n2")
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=10
SlurmUser=root
StateSaveLocation={home}
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
SlurmdSpoolDir={home}/%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
GresTypes=gpu
MpiDefault=pmi2
MessageTimeout=60
NodeName=n1 NodeAddr=127.0.0.1 Port=17001 CPUs=16 Gres=gpu:2
NodeName=n2 NodeAddr=127.0.0.1 Port=17002 CPUs=16 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES State=UP
"""
RUN = "autoft run finetune.py --output_dir search --budget 4"
# Later trials wait for the test.
TRAINING = """
if trial > 0 and not touched("go"): touch("waiting"); wait_for("go")
save(); print(x)
"""


def output(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this by `make test-slurm`"
    home, host = tmp_path_factory.mktemp("slurm"), socket.gethostname().partition(".")[0]
    (home / "slurm.conf").write_text(CONFIG.format(home=home, host=host))
    (home / "gres.conf").write_text(f"Name=gpu File={home}/gpu[0-1] Flags=nvidia_gpu_env\n")
    (home / "hosts").write_text(f"127.0.0.1 localhost {host} {' '.join(NODES)}\n")
    for name in ("gpu0", "gpu1"):
        os.mknod(home / name, stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
    subprocess.run(["mount", "--bind", home / "hosts", "/etc/hosts"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Slurm resolves no name on a machine whose only address is 127.0.0.1.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    os.environ["SLURM_CONF"] = str(home / "slurm.conf")
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    # MPICH's default, UCX, cannot join two host names over loopback.
    os.environ |= {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    daemons = [["slurmctld", "-D"]]
    for node in NODES:
        (home / node).mkdir()
        daemons.append(["unshare", "--uts", "sh", "-c", f"hostname {node}; exec slurmd -DN {node}"])
    with ExitStack() as stack:
        log = stack.enter_context((home / "log.txt").open("w"))
        for command in daemons:
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
        wait_until(lambda: output("sinfo", "--noheader", "--format=%D %t") == "2 idle")
        yield


@pytest.fixture
def user(project):
    project.script(TRAINING)
    (project.path / "train.py").rename(project.path / "finetune.py")
    project.out = project.path / "search"
    yield project
    output("scancel", "--user=root")
    wait_until(lambda: not output("squeue", "--noheader"))


def submit(user, *flags):
    """The file from the docs, on two nodes and with a smaller budget."""
    page = (ROOT / "docs/guide/many-gpus.md").read_text()
    text = re.search(r"#!/bin/bash\n.*?(?=```)", page, re.S)[0]
    user.write("search.sh", text.replace("--budget 200", "--popsize 6 --round 1"))
    words = ["--parsable", "--nodes=2", "--output=job.txt", *flags, "search.sh"]
    return user.autoft(*words, prefix=["sbatch"]).stdout.strip()


def finish(user):
    wait_until(lambda: not output("squeue", "--noheader"), seconds=200)
    return (user.path / "job.txt").read_text()


def assert_whole_search(user):
    assert [row["state"] for row in user.rows()] == ["finished"] * 6
    assert [seen["trial"] for seen in user.launches()].count(0) == 1


def test_the_docs_file_on_two_nodes_with_a_requeue(user):
    job = submit(user)
    wait_until(lambda: len(user.launches()) == 5, seconds=200)
    places = {(seen["env"]["SLURM_JOB_NODELIST"], seen["gpu"]) for seen in user.launches()}
    assert places == {(node, gpu) for node in NODES for gpu in "01"}
    assert {seen["env"]["SLURM_PROCID"] for seen in user.launches()} == {"0"}
    output("scontrol", "requeue", job)
    wait_until(lambda: output("squeue", "--noheader", "--format=%T") == "PENDING")
    user.touch("go")
    assert "The Slurm job leaves 7h" in finish(user)
    assert_whole_search(user)


def test_at_the_time_limit_it_stops_in_order_and_the_next_job_goes_on(user):
    submit(user, "--time=1")
    shown = finish(user)
    assert "autoft resume search" in shown and "DUE TO TIME LIMIT" not in shown
    user.touch("go")
    submit(user)
    finish(user)
    assert_whole_search(user)


def test_a_warning_signal_ends_it_in_order(user):
    job = submit(user)
    wait_until(lambda: len(user.launches()) == 5, seconds=200)
    output("scancel", "--signal=USR1", job)  # as --signal=USR1@90 does
    assert "autoft resume search" in finish(user)
    assert [event["state"] for event in user.events("ended")] == ["finished"]


@pytest.mark.parametrize(("launcher", "ranks"), [("", 0), ("srun --overlap -n2", 2)])
def test_an_interactive_shell(user, launcher, ranks):
    user.touch("go")
    shell = ["script", "-qc", "srun -N2 -n4 --pty bash --norc", os.devnull]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(shell, cwd=user.path, env=user.env, **pipes) as terminal:
        while terminal.stdout.read(1) not in "#$":  # the prompt
            pass
        print(f"{launcher} {RUN} </dev/null; echo status $?; exit", file=terminal.stdin, flush=True)
        assert "status 0" in terminal.stdout.read()
    assert user.events("session")[0]["ranks"] == ranks


def test_lightning_starts_its_own_processes_and_ignores_the_jobs_tasks(user):
    user.write(
        "finetune.py",
        """
        import sys, lightning
        flags = sys.argv[1:]
        trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False)
        print(int(trainer.strategy.cluster_environment.creates_processes_externally))
        """,
    )
    user.autoft("-n1", *RUN.split()[:-1], "1", prefix=["srun"])
    assert user.rows()[0]["score"] == "0.0"


def test_a_trial_that_is_itself_an_srun_stays_in_the_job(user):
    user.touch("go")
    line = [
        "autoft",
        "run",
        "srun --overlap python finetune.py",
        "--output_dir=search",
        "--budget=1",
    ]
    user.autoft(
        "-N2", "--wait", "--output=job.txt", f"--wrap={shlex.join(line)}", prefix=["sbatch"]
    )
    assert len(user.launches()) == 1 and user.rows()[0]["state"] == "finished"
