"""A command and everything that it starts, under a supervisor."""

import itertools
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from autoft.processes import markers

_SEES_DAEMONS = sys.platform in ("linux", "win32")
_SUPERVISOR = [
    sys.executable,
    *(["-I", "-S"] if _SEES_DAEMONS else ["-E", "-P"]),  # elsewhere it needs psutil
    str(Path(__file__).with_name("supervisor.py")),
]
_numbers = itertools.count()


class Leash:
    """A pipe whose `end` can be read once it is pulled, or this process has died."""

    def __init__(self) -> None:
        self.end, self._ours = os.pipe()
        self._lock = threading.Lock()

    def pull(self) -> None:
        """Returns at once. Any thread may call it, at any time."""
        with self._lock:
            if self._ours >= 0:
                with suppress(OSError):
                    os.write(self._ours, b"x")  # a fork of ours may hold the pipe open too
                os.close(self._ours)
                self._ours = -1


class Tree:
    """Ends when its command does, on `stop`, and when this process dies in any way."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: str | Path,
        env: Mapping[str, str],
        search: str = "",
        hand_on: int | None = None,
        merge_streams: bool = False,
    ) -> None:
        self.marker = markers.make(search, next(_numbers))
        leash = Leash()
        self.stop = leash.pull
        try:
            self._process = subprocess.Popen(
                [*_SUPERVISOR, str(-1 if hand_on is None else hand_on), *argv],
                cwd=cwd,
                env={**env, markers.VARIABLE: self.marker},
                stdin=leash.end,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_streams else subprocess.PIPE,
                bufsize=0,
                pass_fds=[] if hand_on is None else [hand_on],
                # Ctrl-C goes to autoft alone, which ends trials in order.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except BaseException:
            self.stop()
            raise
        finally:
            os.close(leash.end)
        self.supervisor = self._process.pid
        assert self._process.stdout
        self.stdout, self.stderr = self._process.stdout, self._process.stderr

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> int:
        """Returns once the whole tree is gone, with a status as a shell would give it."""
        status = self._process.wait()
        self.stop()
        if status < 0 or not _SEES_DAEMONS:  # the supervisor was killed, or cannot see daemons
            markers.sweep_tree(self.marker)
        return status if status >= 0 else 128 - status

    def drain(self) -> tuple[int, bytes, bytes]:
        """Waits, and returns the status with all of stdout and stderr."""
        stdout, stderr = self._process.communicate()
        return self.wait(), stdout, stderr or b""


def run_briefly(
    argv: Sequence[str], *, cwd: str | Path, env: Mapping[str, str], seconds: float
) -> tuple[int | None, bytes, bytes]:
    """The status (None past the time limit), stdout and stderr of a command."""
    tree = Tree(argv, cwd=cwd, env=env)
    late = threading.Event()

    def give_up() -> None:
        late.set()
        tree.stop()

    timer = threading.Timer(seconds, give_up)
    timer.start()
    try:
        status, stdout, stderr = tree.drain()
    finally:
        timer.cancel()
        tree.stop()
    return None if late.is_set() and status else status, stdout, stderr
