"""What happens in each Python process of a trial before its script runs."""

from __future__ import annotations

import atexit
import os
import sys

from . import channel, files, fork_server, patching, random_state
from .isolation.install import install


def start() -> None:
    patching.watch_imports()
    install()
    if fork_server.PLAN in os.environ:
        fork_server.serve()
    channel.begin()
    patching.safely(random_state.start)
    files.watch()
    atexit.register(patching.safely, _report_exit)
    patching.safely(_announce)


def _announce() -> None:
    """Says which tuned values this process was given, however a wrapper has spelt their flags."""
    words = [word.rpartition("=")[2] for word in sys.argv[1:]]
    words += [value for name, value in os.environ.items() if not name.startswith("AUTOFT_")]
    expected = channel.setting("values") or {}
    channel.send("start", given=[name for name, text in expected.items() if text in words])


def _report_exit() -> None:
    """With the process's peak memory in bytes: on the GPU, if PyTorch has used one."""
    cuda, memory = sys.modules.get("torch.cuda"), 0
    on_gpu = bool(cuda and cuda.is_initialized())
    if cuda and on_gpu:
        memory = max(map(cuda.max_memory_reserved, range(cuda.device_count())))
    elif sys.platform != "win32":
        import resource

        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        memory *= 1 if sys.platform == "darwin" else 1024
    channel.send("exit", memory=memory, on_gpu=on_gpu)
