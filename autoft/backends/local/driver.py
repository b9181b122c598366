"""Starts NVIDIA's driver before any trial, and sees that it starts behind the walls too."""

import os
import sys

from autoft.core.errors import AutoftError
from autoft.isolation.workdir import throwaway
from autoft.processes.tree import run_briefly

_START = "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))"
_SECONDS = 120.0


def start_and_check(gpu: str) -> None:
    """After a boot, the first start makes the device files, by a setuid program.

    Behind the walls, that program would have no rights.
    """
    if sys.platform != "linux" or _start(gpu, {}) != "0":
        return  # the trials will show the driver's own error
    from autoft.isolation.guard import WITHOUT_LANDLOCK

    with throwaway(os.path.dirname(__file__), None) as work:
        if (error := _start(gpu, work.variables)) == "0":
            return
        is_landlock = _start(gpu, work.variables | {WITHOUT_LANDLOCK: "1"}) == "0"
    raise AutoftError(
        f"CUDA starts by itself, but not behind {'Landlock' if is_landlock else 'the guard'}, "
        f"which keeps trials from changing your files (cuInit: {error}). "
        "To run trials in your folder with no such protection, add --shared ."
    )


def _start(gpu: str, variables: dict[str, str]) -> str:
    env = {**os.environ, **variables, "CUDA_VISIBLE_DEVICES": gpu}
    argv = [sys.executable, "-I", "-S", "-c", _START]
    return run_briefly(argv, cwd="/", env=env, seconds=_SECONDS)[1].decode().strip() or "a crash"
