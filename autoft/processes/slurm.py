"""What Slurm's variables say about this process and its job."""

import os
import subprocess
import time
from contextlib import suppress

from autoft.frameworks import FRAMEWORKS

_SQUEUE_SECONDS = 10
_NO_LIMIT_SECONDS = 300 * 86400  # Slurm gives a job without a limit a year
_ZERO = ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS")
_ONE = ("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_JOB_NUM_NODES")
_ONE_IF_SET = (
    *("SLURM_NTASKS_PER_NODE", "SLURM_TASKS_PER_NODE"),
    *("SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE", "SLURM_STEP_NUM_NODES"),
)
_NODE_LISTS = ("SLURM_NODELIST", "SLURM_JOB_NODELIST", "SLURM_STEP_NODELIST")


def single_task_job() -> dict[str, str]:
    """The variables with which a trial takes itself for the only task of a job on this node."""
    if "SLURM_JOB_ID" not in os.environ:
        return {}
    variables = dict.fromkeys(_ZERO, "0") | dict.fromkeys(_ONE, "1")
    variables |= {name: "1" for name in _ONE_IF_SET if name in os.environ}
    if node := os.environ.get("SLURMD_NODENAME"):
        variables |= {name: node for name in _NODE_LISTS if name in os.environ}
    for framework in FRAMEWORKS:
        variables |= framework.slurm_variables
    return variables


def in_interactive_shell() -> bool:
    """Whether this was typed into the shell of `srun --pty`, whose other tasks do not run it."""
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    import psutil

    # A step that is started from that shell inherits the variable, but has no terminal.
    # With `--pty bash job.sh` all tasks do run it, and the shell makes no new process group.
    with suppress(KeyError, ValueError, OSError, psutil.Error):
        task = psutil.Process(int(os.environ["SLURM_TASK_PID"]))
        return task.terminal() is not None and os.getpgid(task.pid) != os.getpgrp()
    return True


def seconds_left() -> float | None:
    """Until the job's time limit. None outside a job, or where it has no limit."""
    if "SLURM_JOB_ID" not in os.environ:
        return None
    end = os.environ.get("SLURM_JOB_END_TIME", "")  # since Slurm 23.02
    if not end.isdigit() or int(end) < time.time():  # the limit may have been raised since
        end = _ask_for_end(os.environ["SLURM_JOB_ID"])
    left = int(end) - time.time() if end.isdigit() else 0
    return left if 0 < left < _NO_LIMIT_SECONDS else None


def _ask_for_end(job: str) -> str:
    try:
        return subprocess.run(
            ["squeue", "--noheader", f"--jobs={job}", "--format=%e"],
            env={**os.environ, "SLURM_TIME_FORMAT": "%s"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_SQUEUE_SECONDS,
        ).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):  # a container may lack Slurm's commands
        return ""
